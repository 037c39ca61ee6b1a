"""Say in plain words whether tasks and privileged features helped."""

from collections.abc import Collection, Sequence

from tracking.results import TITLES, Difference
from tracking.wording import points

# For each question, the (model, baseline) pairs that can answer it. The first that was searched
# does: asking both would double the chance of a false claim.
QUESTIONS = {
    "tasks": [("m2svm", "msvm"), ("m2pisvm", "mpisvm")],
    "privileged features": [("m2pisvm", "m2svm"), ("mpisvm", "msvm")],
}


def verdict(
    differences: Sequence[Difference], declined: Collection[str], transfer_searched: bool
) -> tuple[str, ...]:
    """`declined` names the privileged models whose winner makes no use of those features."""
    by_pair = {(one.model, one.baseline): one for one in differences}
    sentences = []
    for subject, pairs in QUESTIONS.items():
        if searched := [by_pair[pair] for pair in pairs if pair in by_pair]:
            sentences.append(_sentence(subject, searched[0]))
    if not sentences and ("m2pisvm", "msvm") in by_pair:
        sentences.append(_sentence("tasks and privileged features", by_pair["m2pisvm", "msvm"]))
    if not sentences and differences:
        sentences.append(_sentence("tasks in place of privileged features", differences[0]))
    if declined:
        names = " and ".join(TITLES[name] for name in declined)
        advice = "" if transfer_searched else " Try --transfer, which uses them in another way."
        sentences.append(f"{names} declined the privileged features: γ = ∞ did best.{advice}")
    return tuple(sentences)


def _sentence(subject: str, difference: Difference) -> str:
    estimate = difference.estimate
    if estimate.high < 0:
        claim = f"{subject.capitalize()} helped"
    elif estimate.low > 0:
        claim = f"{subject.capitalize()} hurt"
    else:
        claim = f"The data cannot tell whether {subject} helped"
    return (
        f"{claim}: {TITLES[difference.model]} less {TITLES[difference.baseline]} is "
        f"{points(estimate.value)} points ({points(estimate.low)} to {points(estimate.high)})."
    )
