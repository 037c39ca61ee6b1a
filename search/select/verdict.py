"""Plain sentences on what the differences between the models show."""

from collections.abc import Collection, Sequence

from search.metrics import Metric
from search.models import TITLES, pairs
from search.report import wording
from search.select.findings import Difference, Estimate, between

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
    """Whether tasks helped in cross-validation, and whether privileged features did.

    `declined` names the privileged models whose winner makes no use of the privileged features.
    """
    sentences = _answers(differences, declined, metric, "Cross-validation")
    if not any(pair.names in (*TASK_PAIRS, *PRIVILEGED_PAIRS) for pair in differences):
        sentences += [_ranking(pair, metric) for pair in differences]
    if declined:
        names = " and ".join(title for name, title in TITLES.items() if name in declined)
        sentences.append(
            f"{names} declined the privileged features: the best setting leaves them out."
            + " Try --transfer, which uses them in another way." * (not transfer_searched)
        )
    return tuple(sentences)


def held_out_verdict(
    differences: Sequence[Difference],
    declined: Collection[str],
    recommended: str,
    rows: int,
    metric: Metric,
) -> tuple[str, ...]:
    """The recommended model against each other on the held-out rows, and the same questions."""
    if not differences:
        return ()
    others = [
        name for name in TITLES if any({name, recommended} == {*d.names} for d in differences)
    ]
    leads = {name: between(differences, recommended, name).estimate for name in others}
    listed = "; ".join(
        f"{wording.lead(metric, leads[name])} than {TITLES[name]}" for name in others
    )
    sentence = f"On the {rows:,} held-out rows, {TITLES[recommended]} is {listed}."
    if better := [TITLES[name] for name in others if _sign(leads[name]) > 0]:
        sentence += f" They favour {' and '.join(better)}, but had no part in the choice."
    answers = _answers(differences, declined, metric, "One") if len(others) > 1 else []
    return sentence, *(f"On those rows, {text[0].lower()}{text[1:]}" for text in answers)


def _answers(
    differences: Sequence[Difference], declined: Collection[str], metric: Metric, source: str
) -> list[str]:
    tasks = [pair for pair in differences if pair.names in TASK_PAIRS]
    privileged = [pair for pair in differences if pair.names in PRIVILEGED_PAIRS]
    used = [pair for pair in privileged if pair.model not in declined]
    questions = [("tasks", tasks, len(tasks)), ("privileged features", used, len(privileged))]
    return [_answer(*question, metric, source) for question in questions if question[1]]


def _answer(
    subject: str, pairs: Sequence[Difference], chances: int, metric: Metric, source: str
) -> str:
    """One of two pairs can settle a question alone only if its widened interval excludes zero."""
    signs = [_sign(pair.estimate) for pair in pairs]
    evidence = "; ".join(_evidence(pair, metric) for pair in pairs)
    if {-1, 1} <= set(signs):
        return f"{subject.capitalize()} helped one model and hurt the other: {evidence}."
    if abs(sum(signs)) == chances or any(_sign(pair.estimate, WIDENING) for pair in pairs):
        effect = "helped" if sum(signs) < 0 else "hurt"
        scope = "" if all(signs) else " in one of the two comparisons"
        return f"{subject.capitalize()} {effect}{scope}: {evidence}."
    answer = f"{source} cannot tell whether {subject} helped: {evidence}."
    if any(signs):
        answer += " With two comparisons, one that only just excludes zero may be chance."
    return answer


def _ranking(pair: Difference, metric: Metric) -> str:
    """For two models that differ in both respects, so that neither can take the credit."""
    sign = _sign(pair.estimate)
    if not sign:
        return f"Cross-validation cannot tell which model is better: {_evidence(pair, metric)}."
    return f"{_evidence(pair if sign < 0 else between([pair], *pair.names[::-1]), metric)}."


def _sign(estimate: Estimate, widening: float = 1.0) -> int:
    """−1 if the interval lies below zero, 1 if above, and 0 if it holds zero."""
    low = estimate.value + widening * (estimate.low - estimate.value)
    high = estimate.value + widening * (estimate.high - estimate.value)
    return int(low > 0) - int(high < 0)


def _evidence(pair: Difference, metric: Metric) -> str:
    lead = wording.lead(metric, pair.estimate)
    return f"{TITLES[pair.model]} is {lead} than {TITLES[pair.baseline]}"
