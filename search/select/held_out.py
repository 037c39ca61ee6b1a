"""Score a winner on the held-out rows, and say so if they belie its expected error."""

from collections.abc import Sequence

import numpy as np

from m2pi.model.columns import Encoded
from m2pi.model.predictor import Model
from m2pi.sample import balanced, effective_rows
from search.cv.plan import Plan
from search.data.dataset import Dataset, Rows
from search.models import TITLES
from search.report import wording
from search.select.figures import Figures, figures
from search.select.findings import Estimate, ModelResult


def score_held_out(dataset: Dataset, model: Model) -> tuple[Figures | None, list[str]]:
    """The winner's figures on any held-out rows, and notes on their wild cells."""
    if (test := dataset.test) is None:
        return None, []
    assert model.calibration is not None
    scores = model.scores(Encoded(np.c_[test.features, test.tasks], {}))
    found = figures(
        dataset, test, scores.argmax(axis=1), model.calibration.log_probabilities(scores)
    )
    wild = model.find_wild(test.features, range(1, len(scores) + 1))
    return found, [f"Held-out {warning}." for warning in model.describe_wild(wild)]


def surprise(plan: Plan, models: Sequence[ModelResult]) -> list[str]:
    """A sentence for the test figures that are above their intervals, and one for those below."""
    if (test := plan.dataset.test) is None:
        return []
    metric, sentences = plan.judge.metric, []
    tested = [
        (one, metric.flip(figure))
        for one in models
        if (figure := one.test_figure(metric)) is not None
    ]
    worse = [(one, loss) for one, loss in tested if loss > one.expected.high]
    better = [(one, loss) for one, loss in tested if loss < one.expected.low]
    for outside in filter(None, (worse, better)):
        listed = " and ".join(
            f"{TITLES[one.name]} ({wording.loss(metric, loss)}, against "
            f"{wording.interval(metric, one.expected)})"
            for one, loss in outside
        )
        causes = _causes(plan, outside is worse)
        if all(_within_chance(plan, test, loss, one.expected) for one, loss in outside):
            causes.insert(0, f"chance, with only {len(test.labels):,} held-out rows")
        side = "above" if (outside is worse) != metric.rises else "below"
        sentences.append(
            f"The test {metric.title} is outside the 95% interval, {side} it, for {listed}. "
            f"Likely causes: {'; '.join(causes)}."
        )
    return sentences


def _within_chance(plan: Plan, test: Rows, loss: float, expected: Estimate) -> bool:
    """The held-out figure varies as the expected one does, but over its own number of rows."""
    weights = np.ones(len(test.labels)) if test.weights is None else test.weights
    if plan.judge.metric.by_class:
        weights = balanced(test.labels + 1, weights)
    edge, rows = min(max(loss, expected.low), expected.high), effective_rows(weights)
    margin = (expected.high - expected.low) / 2 * np.sqrt(effective_rows(plan.judge.shares) / rows)
    if plan.judge.metric.mistakes:
        margin = 2 * np.sqrt(edge * (1 - edge) / rows)
    return bool(abs(loss - edge) <= margin)


def _causes(plan: Plan, worse: bool) -> list[str]:
    if worse:
        return [
            "the held-out rows differ from the training rows, in time, source, units or classes",
            "related training rows lay on both sides of a fold, which --group or --time prevents",
        ]
    harsh = "the folds are harsher than the held-out rows, which may be related to training rows"
    return [
        "the held-out rows are easier, or repeat training rows"
        if plan.folds.split == "random"
        else harsh,
        "the winner learnt from more rows than any fold's model",
    ]
