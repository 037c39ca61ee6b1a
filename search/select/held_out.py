"""Score and compare the winners on the held-out rows, and say so if those belie an interval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from m2pi.model.columns import Encoded
from m2pi.model.predictor import Model
from m2pi.sample import balanced, effective_rows
from search.cv.auc import auc_losses
from search.cv.plan import Plan
from search.data.dataset import Rows
from search.metrics import AUC
from search.models import TITLES
from search.report import wording
from search.select.bootstrap import paired
from search.select.figures import Figures, figures
from search.select.findings import Difference, Estimate, ModelResult


@dataclass(frozen=True)
class HeldOut:
    """A winner on the held-out rows. `losses` are its rows', by the search's metric."""

    figures: Figures
    losses: np.ndarray | None
    notes: list[str]  # on wild cells


def score_held_out(plan: Plan, test: Rows, model: Model) -> HeldOut:
    """The winner's figures, and each row's loss if the metric can be had of those rows."""
    assert model.calibration is not None
    dataset, metric = plan.dataset, plan.judge.metric
    scores = model.scores(Encoded(np.c_[test.features, test.tasks], {}))
    predicted, logs = scores.argmax(axis=1), model.calibration.log_probabilities(scores)
    found, losses = figures(dataset, test, predicted, logs), None
    if metric.mistakes:
        losses = predicted != test.labels
    elif found.of(metric) is not None:
        rows = _counted(plan, test)
        logs, labels = logs[rows], test.labels[rows]
        weights = np.ones(len(labels)) if test.weights is None else test.weights[rows]
        own = logs[np.arange(len(labels)), labels]
        losses = auc_losses(logs, labels, weights) if metric is AUC else -own
    wild = model.find_wild(test.features, range(1, len(scores) + 1))
    return HeldOut(found, losses, [f"Held-out {warning}." for warning in model.describe_wild(wild)])


def compare_held_out(plan: Plan, scored: Mapping[str, HeldOut]) -> tuple[Difference, ...]:
    """The difference within every pair of winners, row by row."""
    losses = {name: one.losses for name, one in scored.items() if one.losses is not None}
    if (test := plan.dataset.test) is None or not losses:
        return ()
    rows, judge = _counted(plan, test), plan.judge
    strata = test.labels[rows] * judge.metric.by_class
    weights = None if test.weights is None else test.weights[rows]
    return paired(losses, strata, weights, plan.folds.feature_effect, judge.unit)


def _counted(plan: Plan, test: Rows) -> np.ndarray:
    """A row of a class that training lacks is a mistake, but has no probability to judge."""
    return (test.labels >= 0) | plan.judge.metric.mistakes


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
            f"{TITLES[one.name]} ({wording.loss(metric, loss, one.expected)}, against "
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
    margin = expected.margin * np.sqrt(effective_rows(plan.judge.shares) / rows)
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
