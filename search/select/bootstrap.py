"""The error to expect from a search's winner, by bootstrap bias-corrected cross-validation.

The best of many cross-validation errors is too low, since the same rows pick it and score it.
Here each resample of the rows picks a winner, and a row scores only winners picked without it
(Tsamardinos, Greasidou and Borboudakis, 2018). docs/errors.md explains the intervals.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtrit

from m2pi.sample import balanced as class_balanced
from search.cv.brier import COIN, SLOPES, brier
from search.models import TITLES
from search.select.findings import Difference, Estimate

RESAMPLES = 500
SPREAD_RESAMPLES = 40  # a variance needs less precision than the estimate does
BATCH_CELLS = 2**21
# Whole-number weights with this sum add up exactly in float32, so a tie is a tie under any BLAS.
TOTAL_WEIGHT = 2**22
LOSS_STEPS = 2**24  # to which smooth losses are rounded, so that they add up exactly in float64
# Set by simulation through real fits: see `benchmarks/coverage.py`.
SHARED_TRAINING = 1.25  # the variance is 1 + this × the error times that of independent mistakes
RELATED_ROWS = 1.2  # and this much more again, with groups or runs
FEATURE_SHARE = 0.5  # the mistakes' design effect is at least this share of the features'


@dataclass(frozen=True)
class Estimates:
    """Each model's expected error, and the difference within every pair of models."""

    expected: dict[str, Estimate]
    differences: tuple[Difference, ...]


@dataclass(frozen=True)
class _Design:
    """Rows fall into strata that count equally (the classes, or just one), and into groups."""

    strata: np.ndarray  # (rows,)
    sizes: np.ndarray  # (strata,), in rows of equal weight
    weights: np.ndarray  # (rows,), summing to 1
    groups: np.ndarray  # (rows,)
    shares: np.ndarray  # (groups,), summing to 1

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.strata, values * self.weights) * len(self.sizes)


def estimate(
    wrong: Mapping[str, np.ndarray],
    labels: np.ndarray,
    groups: np.ndarray | None,
    balanced: bool,
    seed: int,
    feature_effect: float | None = None,
    margins: Mapping[str, np.ndarray] | None = None,
    weights: np.ndarray | None = None,
    guess: float = 0.5,
) -> Estimates:
    """Correct each model's best error for having been picked, and compare the models.

    `wrong[model]` marks out-of-fold mistakes, (rows, settings); the first of tied settings wins.
    Groups, of which there must be two or more, are resampled whole. `feature_effect` is the design
    effect that their features show, unless they are mere copies. A model whose search picked by
    the Brier score of its standardised `margins`, of the same shape, picks by it here too.

    Smooth losses may stand in place of mistakes. Then `guess` is their mean for a model that knows
    nothing, which gives their scale.
    """
    design = _design(labels if balanced else np.zeros(len(labels)), groups, weights)
    most = 2.0 * guess
    counts = _resample(len(design.shares), seed)
    names = sorted(wrong, key=list(TITLES).index)

    losses, samples, expected = {}, {}, {}
    for name in names:
        winners = _winners(wrong[name], (margins or {}).get(name), counts, design)
        losses[name] = _left_out_losses(wrong[name], winners, counts, design)
        samples[name] = wrong[name].T[winners[:SPREAD_RESAMPLES]] * np.int8(1)
        effect = _related(_design_effect(samples[name], design), feature_effect)
        # Each row also trains the other folds' models, which ties its mistakes to theirs.
        effect *= 1.0 + SHARED_TRAINING * min(design.means(losses[name]).mean() / most, 0.5)
        expected[name] = _interval(losses[name], samples[name], design, effect, 0.0, most)
    differences = []
    for base, model in combinations(names, 2):
        gaps = samples[model] - samples[base]
        effect = _design_effect(gaps, design)
        found = _interval(losses[model] - losses[base], gaps, design, effect, -most, most)
        differences.append(Difference(model, base, found))
    return Estimates(expected, tuple(differences))


def paired(
    losses: Mapping[str, np.ndarray],
    strata: np.ndarray,
    weights: np.ndarray | None,
    feature_effect: float | None,
    guess: float,
) -> tuple[Difference, ...]:
    """Compare fitted models by their losses on the same new rows. Nothing was picked on those.

    Their groups are not known, so they are taken to be as related as the training rows are.
    """
    design, effect = _design(strata, None, weights), _related(1.0, feature_effect)
    differences = []
    for base, model in combinations(sorted(losses, key=list(TITLES).index), 2):
        gaps = 1.0 * losses[model] - losses[base]
        found = _interval(gaps, gaps[None], design, effect, -2 * guess, 2 * guess)
        differences.append(Difference(model, base, found))
    return tuple(differences)


def _related(effect: float, feature_effect: float | None) -> float:
    """The design effect to allow for, since a few subjects may all happen to be easy."""
    if feature_effect is None:
        return effect
    return RELATED_ROWS * max(effect, FEATURE_SHARE * feature_effect)


def _design(strata: np.ndarray, groups: np.ndarray | None, weights: np.ndarray | None) -> _Design:
    strata = np.unique(strata, return_inverse=True)[1]
    weights = class_balanced(strata, weights)
    weights /= weights.sum()
    sizes = np.bincount(strata, weights) ** 2 / np.bincount(strata, weights**2)
    groups = np.arange(len(strata)) if groups is None else np.unique(groups, return_inverse=True)[1]
    return _Design(strata, sizes, weights, groups, np.bincount(groups, weights))


def _resample(groups: int, seed: int) -> np.ndarray:
    """How often each group is drawn, (groups, resamples). All models share these draws."""
    random = np.random.default_rng(seed)
    counts = np.empty((RESAMPLES, groups), dtype=np.uint8)
    for resample in counts:
        resample[:] = np.bincount(random.integers(groups, size=groups), minlength=groups)
    return np.ascontiguousarray(counts.T)


def _disputed(wrong: np.ndarray) -> np.ndarray:
    """The rows on which the settings disagree. No other row can sway a pick."""
    return np.flatnonzero(wrong.max(axis=1) != wrong.min(axis=1))


def _batches(rows: np.ndarray, settings: int) -> list[np.ndarray]:
    size = max(BATCH_CELLS // max(settings, RESAMPLES), 256)
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _winners(
    wrong: np.ndarray, margins: np.ndarray | None, counts: np.ndarray, design: _Design
) -> np.ndarray:
    """The best setting on each resample, which also chooses each setting's slope for itself."""
    weights, settings = np.ceil(design.weights * TOTAL_WEIGHT), wrong.shape[1]
    errors = np.zeros((RESAMPLES, settings), np.float32 if wrong.dtype == bool else np.float64)
    for rows in _batches(_disputed(wrong), settings):
        drawn = counts[design.groups[rows]] * weights[rows, None].astype(errors.dtype)
        steps = wrong[rows] if wrong.dtype == bool else np.rint(LOSS_STEPS * wrong[rows])
        errors += drawn.T @ steps.astype(errors.dtype)
    if margins is None:
        return errors.argmin(axis=1)
    slopes = SLOPES[::4]
    totals = np.zeros((len(slopes), RESAMPLES, settings))  # less a coin's
    for rows in _batches(np.arange(len(wrong)), settings):
        drawn = counts[design.groups[rows]] * weights[rows, None]
        for total, slope in zip(totals, slopes, strict=True):
            total += drawn.T @ np.rint(LOSS_STEPS * (brier(margins[rows], slope) - COIN))
    least = totals.min(axis=0)
    return np.where(least < 0, least, errors).argmin(axis=1)  # as in brier_losses


def _left_out_losses(
    wrong: np.ndarray, winners: np.ndarray, counts: np.ndarray, design: _Design
) -> np.ndarray:
    """For each row, its mean loss under the winners that were picked without its group."""
    losses = wrong[:, 0].astype(np.float64)
    for rows in _batches(_disputed(wrong), wrong.shape[1]):
        left_out = counts[design.groups[rows]] == 0
        missed = wrong[rows].take(winners, axis=1) * left_out
        losses[rows] = missed.sum(axis=1) / left_out.sum(axis=1, dtype=np.int16)
    return losses


def _interval(
    losses: np.ndarray,
    samples: np.ndarray,
    design: _Design,
    effect: float,
    least: float,
    most: float,
) -> Estimate:
    """The mean of `losses`, from `least` to about `most`, with an adjusted Wald interval.

    `samples` holds the losses of single winners, (resamples, rows). They set the variance, which
    `losses` would understate, being averages over winners. Imaginary rows, half at each extreme,
    keep the interval open where nothing varied; most go to the smallest strata. It takes `effect`
    rows to be worth an independent one.
    """
    freedom = np.clip(1.0 / (design.shares @ design.shares) - 1.0, 1.0, 1000.0)
    critical = stdtrit(freedom, 0.975)  # Student's t
    real = design.sizes / effect
    imaginary = critical**2 * most / (most - least) / design.sizes / (1.0 / design.sizes).sum()
    rows = real + imaginary

    means, squares = design.means(losses), design.means(np.square(samples).mean(axis=0))
    if samples.dtype == np.int8:  # a mistake is its own square
        squares = means if least == 0.0 else np.maximum(squares, np.abs(means))
    else:
        squares += means**2 - design.means(samples.mean(axis=0)) ** 2
    centres = (real * means + imaginary * (most + least) / 2.0) / rows
    squares = (real * squares + imaginary * (most**2 + least**2) / 2.0) / rows
    margin = critical * np.sqrt(((squares - centres**2) / rows).sum()) / len(rows)

    value, centre = float(np.clip(means.mean(), least, None)), centres.mean()
    low, high = np.clip([centre - margin, centre + margin], least, max(most, value))
    return Estimate(value, float(min(low, value)), float(max(high, value)))


def _design_effect(samples: np.ndarray, design: _Design) -> float:
    """How many rows are worth one independent row, given that a group's rows err together."""
    if len(design.shares) == len(design.groups):
        return 1.0
    by_row = by_group = 0.0
    leverage = 1.0 / (1.0 - design.shares)  # a large group pulls the mean towards itself
    for sample in samples:
        residuals = (sample - design.means(sample)[design.strata]) * design.weights
        by_row += residuals @ residuals
        by_group += np.bincount(design.groups, residuals) ** 2 @ leverage
    return max(by_group / by_row, 1.0) if by_row else 1.0
