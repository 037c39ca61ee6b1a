"""Which model to ship, by cross-validation alone, and the reason in a sentence."""

from collections.abc import Mapping, Sequence

from search.metrics import Metric
from search.models import MODELS, TITLES
from search.report import wording
from search.select.findings import Difference, Estimate, between

# Two losses are practically level within both of these: half a point, and a twentieth of the less.
LEVEL, LEVEL_SHARE = 0.005, 0.05


def recommend(
    expected: Mapping[str, Estimate],
    differences: Sequence[Difference],
    winners: Mapping[str, object],
    metric: Metric,
    guess: float,
) -> tuple[str, str]:
    """The best model, or the simplest that is level with it. `winners` holds their settings."""
    names = [name for name in MODELS if name in expected]
    best, *others = sorted(names, key=lambda name: expected[name].value)

    def is_level(name: str) -> bool:
        if winners[name] == winners[best]:  # then they are one and the same classifier
            return True
        gap = between(differences, name, best).estimate
        return gap.value <= min(LEVEL, LEVEL_SHARE * expected[best].value) and gap.low <= 0

    chosen = next(filter(is_level, names))
    own = expected[chosen]
    figure = f"{wording.loss(metric, own.value, own)} ({wording.interval(metric, own)})"
    if not others:
        reason = f"It is the only model searched, and its expected {metric.title} is {figure}."
    elif chosen == best:
        lead = between(differences, best, others[0]).estimate
        reason = (
            f"Its expected {metric.title} is the best, at {figure}: "
            f"{wording.lead(metric, lead)} than the next, {TITLES[others[0]]}."
        )
    else:
        reason = (
            f"It is the simplest of the models that are practically level with the best, "
            f"{TITLES[best]}, and its expected {metric.title} is {figure}."
        )
    return chosen, reason + " But it may be no better than guessing." * (own.high >= guess)
