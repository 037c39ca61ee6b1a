"""What must be said of a winner however pleasing its figure looks."""

from collections.abc import Sequence

from search.cv.plan import Plan
from search.metrics import BALANCED
from search.models import TITLES
from search.report import wording
from search.select.findings import ModelResult

MOST_CLASSES = 5  # that a sentence names


def cautions(plan: Plan, models: Sequence[ModelResult], recommended: ModelResult) -> list[str]:
    """Which winners may be no better than guessing, and what the one to ship mostly misses."""
    guesses = [_guessing(plan, one) for one in models if one.expected.high >= plan.judge.guess]
    missed = _missing(recommended)
    return guesses + missed + (_remedy(plan) if missed else [])


def _guessing(plan: Plan, result: ModelResult) -> str:
    metric, guess, expected = plan.judge.metric, plan.judge.guess, result.expected
    doubt = "" if expected.value >= guess else ", as far as the data can tell"
    return (
        f"{TITLES[result.name]} is no better than guessing{doubt}: its expected {metric.title} is "
        f"{wording.loss(metric, expected.value, expected)} ({wording.interval(metric, expected)}), "
        f"and guessing gives {wording.loss(metric, guess, expected)}."
    )


def _missing(result: ModelResult) -> list[str]:
    missed = sorted((recall, name) for name, recall in result.cv.recall.items() if recall < 0.5)
    named = [f"class {name!r} (recall {recall:.0%})" for recall, name in missed[:MOST_CLASSES]]
    more = f" and {len(missed) - len(named):,} more" if len(missed) > len(named) else ""
    return [f"{TITLES[result.name]} misses most of {', '.join(named)}{more}."] * bool(missed)


def _remedy(plan: Plan) -> list[str]:
    options, flags = plan.options, []
    if plan.judge.metric is not BALANCED:
        flags.append("--metric balanced")
    if not options.adaptive and "balanced" not in options.axes.get("class_weight", ()):
        flags.append("--class-weight balanced")
    return [f"To find more of a rare class, pass {' '.join(flags)}."] * (
        plan.judge.uneven and bool(flags)
    )
