"""Score a winner on the held-out rows, and say so if they belie its expected error."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from m2pi.model.predictor import Model
from search.cv.plan import Plan
from search.data.dataset import Dataset
from search.models import TITLES
from search.report import wording
from search.select.findings import Estimate, ModelResult


@dataclass(frozen=True)
class HeldOut:
    """A winner's errors on the held-out rows, or None if there are none."""

    error: float | None = None
    balanced_error: float | None = None
    task_errors: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def score_held_out(dataset: Dataset, model: Model, classes: np.ndarray) -> HeldOut:
    """`classes` are the indices, in the data set, of the model's classes."""
    if (test := dataset.test) is None:
        return HeldOut()
    tasks = np.zeros_like(test.tasks) if model.task_column is None else test.tasks
    scores = model.classifier.scores(model.preprocessor.transform(test.features), tasks)
    wrong = classes[scores.argmax(axis=1)] != test.labels
    wild = model.find_wild(test.features, range(1, len(wrong) + 1))
    return HeldOut(
        float(wrong.mean()),
        float(np.mean([wrong[test.labels == label].mean() for label in np.unique(test.labels)])),
        errors_by_task(wrong, test.tasks, dataset.tasks),
        tuple(f"Held-out {warning}." for warning in model.describe_wild(wild)),
    )


def errors_by_task(wrong: np.ndarray, tasks: np.ndarray, names: Sequence[str]) -> dict[str, float]:
    """The share of each known task's rows that are `wrong`."""
    present = np.unique(tasks[tasks >= 0]) if names else ()
    return {names[task]: float(wrong[tasks == task].mean()) for task in present}


def surprise(plan: Plan, models: Sequence[ModelResult]) -> list[str]:
    """A sentence for the test errors above their intervals, and one for those below."""
    if (test := plan.dataset.test) is None:
        return []
    metric, sentences = plan.options.metric, []
    rows = len(test.labels)
    if metric == "balanced":  # the rows that a plain error would need, to be as precise
        sizes = np.unique(test.labels, return_counts=True)[1]
        rows = len(sizes) ** 2 / (1 / sizes).sum()
    for side in ("above", "below"):
        outside = [
            (one, error)
            for one in models
            if (error := one.test_figure(metric)) is not None
            and (error > one.expected.high if side == "above" else error < one.expected.low)
        ]
        if not outside:
            continue
        figures = " and ".join(
            f"{TITLES[one.name]} ({wording.percent(error)}, against "
            f"{wording.interval(one.expected)})"
            for one, error in outside
        )
        causes = _causes(plan, side)
        if all(_within_chance(error, one.expected, rows) for one, error in outside):
            causes.insert(0, f"chance, with only {len(test.labels):,} held-out rows")
        sentences.append(
            f"The test {wording.measure(metric)} is outside the 95% interval, {side} it, for "
            f"{figures}. Likely causes: {'; '.join(causes)}."
        )
    return sentences


def _within_chance(error: float, expected: Estimate, rows: float) -> bool:
    edge = min(max(error, expected.low), expected.high)
    return bool(abs(error - edge) <= 2 * np.sqrt(edge * (1 - edge) / rows))


def _causes(plan: Plan, side: str) -> list[str]:
    if side == "above":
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
