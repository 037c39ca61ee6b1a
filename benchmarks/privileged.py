"""Do privileged features lower the test error? Prints the table of docs/privileged.md."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.privileged_pairs import Pair, load_pairs
from m2pi.kernels import mean_squared_distance
from m2pi.preprocessing import Preprocessor
from m2pi.problem import Kernel, Problem, Sample, gamma_unit, width_ratio
from m2pi.solvers.loop import SolverConfig, pass_limit
from m2pi.transfer import DEFAULT_WEIGHTS, Transfer

SEED = 0
SIZES = (300, 1000)
SPLITS = 10
FOLDS = 3
MOST_TEST_ROWS = 1000
TOL = 1e-2

# Each axis starts at its plainest value, which wins ties.
SIGMAS = (0.1, 0.3, 1.0, 3.0)  # over the mean squared distance
BETAS = (3.0, 1.0, 0.3, 0.1, 0.03)
GAMMAS = (np.inf, 10.0, 3.0)  # in mean row sums of Q*
RHOS = (np.inf, 1.0)  # for pairs with tasks; infinity ignores them


@dataclass(frozen=True)
class Setting:
    """A point of the grid."""

    weight: float
    shuffled: bool
    gamma: float
    rho: float
    sigma: float
    beta: float


class Fold:
    """Rows to fit and rows to score, scaled and transferred by the rows to fit alone."""

    def __init__(self, pair: Pair, fitted: np.ndarray, scored: np.ndarray) -> None:
        scaler = _scaler(pair.features[fitted])
        known = ~np.isnan(pair.privileged[fitted]).all(axis=1)
        privileged = _scaler(pair.privileged[fitted]).transform(pair.privileged[fitted])
        privileged[~known] = np.nan
        tasks = np.zeros_like(pair.labels) if pair.tasks is None else pair.tasks
        self.sample = Sample(
            scaler.transform(pair.features[fitted]),
            _taught(pair)[fitted],
            int(pair.labels.max()) + 1,
            tasks[fitted],
            privileged,
        )
        self.features, self.tasks = scaler.transform(pair.features[scored]), tasks[scored]
        self.transfers: dict[bool, Transfer] = {}

    def predict(self, settings: Sequence[Setting]) -> dict[Setting, np.ndarray]:
        """The scored rows' predicted labels at each setting."""
        predictions = {}
        solver_config = SolverConfig("smo", TOL, pass_limit(len(self.sample.labels)))
        spread, ratio = mean_squared_distance(self.sample.features), width_ratio(self.sample)
        for weight, shuffled, rho in {(s.weight, s.shuffled, s.rho) for s in settings}:
            alike = [
                s for s in settings if (s.weight, s.shuffled, s.rho) == (weight, shuffled, rho)
            ]
            problem = self._problem(weight, shuffled, by_task=np.isfinite(rho))
            rhos = None if np.isinf(rho) else np.full(self.sample.tasks.max() + 1, rho)
            betas, gammas = list({s.beta for s in alike}), {s.gamma for s in alike}
            for sigma in {s.sigma for s in alike}:
                kernel = Kernel(sigma / spread, ratio * sigma / spread, rhos)
                unit = gamma_unit(problem.sample, kernel) if min(gammas) < np.inf else 1.0
                units = {gamma * unit: gamma for gamma in gammas}
                for point in problem.path(kernel, betas, list(units), solver_config):
                    if point.outcome.failure:
                        raise RuntimeError(point.outcome.failure)
                    setting = Setting(weight, shuffled, units[point.gamma], rho, sigma, point.beta)
                    predictions[setting] = problem.held_out_scores(point).argmax(axis=1)
        return predictions

    def _problem(self, weight: float, shuffled: bool, by_task: bool) -> Problem:
        sample, features = self.sample, self.features
        if weight:
            transfer = self._transfer(shuffled)
            sample = replace(sample, features=transfer.mix(sample.features, weight))
            features = transfer.mix(features, weight)
        sample = replace(sample, tasks=sample.tasks * by_task)
        return Problem(sample, np.float32, reuse=True, held_out=(features, self.tasks * by_task))

    def _transfer(self, shuffled: bool) -> Transfer:
        if shuffled not in self.transfers:
            privileged = self.sample.privileged
            assert privileged is not None
            if shuffled:
                privileged = np.random.default_rng(SEED).permutation(privileged)
            self.transfers[shuffled] = Transfer.fit(self.sample.features, privileged)
        return self.transfers[shuffled]


def contenders(pair: Pair) -> dict[str, list[Setting]]:
    """Each contender's grid. All of them hold the MSVM's, so all can decline what they add."""

    def grid(weights: Sequence[float], gammas: Sequence[float], shuffled: bool) -> list[Setting]:
        rhos = RHOS[:1] if pair.tasks is None else RHOS
        return [
            Setting(weight, shuffled and weight > 0, *rest)
            for weight, *rest in product(weights, gammas, rhos, SIGMAS, BETAS)
        ]

    return {
        "MSVM": grid([0.0], [np.inf], False),
        "Paper": grid([0.0], GAMMAS, False),
        "Transfer": grid(DEFAULT_WEIGHTS, [np.inf], False),
        "Shuffled": grid(DEFAULT_WEIGHTS, [np.inf], True),
    }


def split_errors(pair: Pair, grids: dict[str, list[Setting]], size: int, seed: int) -> list[float]:
    """Tune each contender by cross-validation on `size` rows, refit it, and test it on others."""
    rows = np.random.default_rng([seed, size]).permutation(len(pair.labels))
    train, test = rows[:size], rows[size : size + _test_rows(pair)]
    labels = _taught(pair)
    train = train[np.argsort(labels[train], kind="stable")]  # dealt in turn, folds are stratified
    mistakes = {setting: 0 for grid in grids.values() for setting in grid}
    for fold in range(FOLDS):
        scored = train[fold::FOLDS]
        predictions = Fold(pair, np.setdiff1d(train, scored), scored).predict(list(mistakes))
        for setting, predicted in predictions.items():
            mistakes[setting] += int((predicted != labels[scored]).sum())
    winners = [min(grid, key=mistakes.__getitem__) for grid in grids.values()]
    final = Fold(pair, train, test)
    refitted = {winner: final.predict([winner])[winner] for winner in set(winners)}
    return [100 * float((refitted[winner] != pair.labels[test]).mean()) for winner in winners]


def half_width(differences: np.ndarray, overlap: float) -> float:
    """Half a 95% interval for the mean of splits that share the fraction `overlap` of their rows.

    This is Nadeau and Bengio's corrected t interval, with the overlap as the splits' correlation.
    """
    variance = differences.var(ddof=1) * (1 / len(differences) + overlap / (1 - overlap))
    return float(stats.t.ppf(0.975, len(differences) - 1) * np.sqrt(variance))


def table_row(pair: Pair, size: int) -> str:
    """The MSVM's error in %, then each other contender's, with its difference from the MSVM's."""
    grids = contenders(pair)
    splits = [split_errors(pair, grids, size, SEED + split) for split in range(SPLITS)]
    baseline, *others = np.transpose(splits)
    overlap = max(size, _test_rows(pair)) / len(pair.labels)
    cells = [pair.name, f"{size:,}", f"{baseline.mean():.1f}"]
    for errors in others:
        change = errors - baseline
        interval = f"{change.mean():+z.1f} ± {half_width(change, overlap):.1f}"
        cells.append(f"{errors.mean():.1f} ({interval})")
    return f"| {' | '.join(cells)} |"


def _scaler(values: np.ndarray) -> Preprocessor:
    return Preprocessor.fit(values, np.zeros(values.shape[1], bool), standardise=True)


def _taught(pair: Pair) -> np.ndarray:
    return pair.labels if pair.taught is None else pair.taught


def _test_rows(pair: Pair) -> int:
    return min(MOST_TEST_ROWS, len(pair.labels) // 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data-dir",
        type=Path,
        required=True,
        help="holds spoken+arabic+digit.zip, mfeat.npz and heart_disease.csv",
    )
    pairs = load_pairs(parser.parse_args().data_dir, SEED)
    headings = ["Pair", "Rows", *contenders(pairs[0])]
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}")
    with threadpool_limits(1):
        for size, pair in product(SIZES, pairs):
            if size + _test_rows(pair) <= len(pair.labels):
                print(table_row(pair, size), flush=True)


if __name__ == "__main__":
    main()
