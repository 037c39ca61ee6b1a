"""Plain sentences on what the differences between the models show."""

from collections.abc import Collection, Sequence

from search.metrics import Metric
from search.models import TITLES, pairs
from search.report.wording import difference
from search.select.findings import Difference, Estimate

# Each question is answered by the (model, baseline) pairs that differ in that respect alone.
TASK_PAIRS, PRIVILEGED_PAIRS = pairs("tasks"), pairs("privileged")
# Turns a 95% interval into a 97.5% one: two pairs are two chances to be fooled.
WIDENING = 2.2414 / 1.9600


def verdict(
    differences: Sequence[Difference],
    declined: Collection[str],
    transfer_searched: bool,
    metric: Metric,
) -> tuple[str, ...]:
    """Whether tasks helped, and whether privileged features did.

    `declined` names the privileged models whose winner makes no use of the privileged features.
    """
    tasks = [pair for pair in differences if (pair.model, pair.baseline) in TASK_PAIRS]
    privileged = [pair for pair in differences if (pair.model, pair.baseline) in PRIVILEGED_PAIRS]
    used = [pair for pair in privileged if pair.model not in declined]

    sentences = []
    if tasks:
        sentences.append(_answer("tasks", tasks, len(tasks), metric))
    if used:
        sentences.append(_answer("privileged features", used, len(privileged), metric))
    if not tasks and not privileged:
        sentences += [_ranking(pair, metric) for pair in differences]
    if declined:
        names = " and ".join(title for name, title in TITLES.items() if name in declined)
        sentences.append(
            f"{names} declined the privileged features: "
            + (
                "the best setting has γ = ∞ and no transfer."
                if transfer_searched
                else "the best setting has γ = ∞. Try --transfer, which uses them in another way."
            )
        )
    return tuple(sentences)


def _answer(subject: str, pairs: Sequence[Difference], chances: int, metric: Metric) -> str:
    """One of two pairs can settle a question alone only if its widened interval excludes zero."""
    signs = [_sign(pair.estimate) for pair in pairs]
    evidence = "; ".join(_evidence(pair, metric) for pair in pairs)
    if {-1, 1} <= set(signs):
        return f"{subject.capitalize()} helped one model and hurt the other: {evidence}."
    if abs(sum(signs)) == chances or any(_sign(pair.estimate, WIDENING) for pair in pairs):
        effect = "helped" if sum(signs) < 0 else "hurt"
        scope = "" if all(signs) else " in one of the two comparisons"
        return f"{subject.capitalize()} {effect}{scope}: {evidence}."
    answer = f"The data cannot tell whether {subject} helped: {evidence}."
    if any(signs):
        answer += " With two comparisons, one that only just excludes zero may be chance."
    return answer


def _ranking(pair: Difference, metric: Metric) -> str:
    """For two models that differ in both respects, so that neither can take the credit."""
    sign = _sign(pair.estimate)
    if not sign:
        return f"The data cannot tell which model is better: {_evidence(pair, metric)}."
    return (
        f"{TITLES[pair.model if sign < 0 else pair.baseline]} is better: {_evidence(pair, metric)}."
    )


def _sign(estimate: Estimate, widening: float = 1.0) -> int:
    """−1 if the interval lies below zero, 1 if above, and 0 if it holds zero."""
    low = estimate.value + widening * (estimate.low - estimate.value)
    high = estimate.value + widening * (estimate.high - estimate.value)
    return int(low > 0) - int(high < 0)


def _evidence(pair: Difference, metric: Metric) -> str:
    value, interval = difference(metric, pair.estimate)
    unit = f"points of {metric.title}" if metric.mistakes else f"in {metric.title}"
    return f"{TITLES[pair.model]} less {TITLES[pair.baseline]} is {value} {unit} ({interval})"
