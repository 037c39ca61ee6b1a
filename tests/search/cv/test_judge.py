import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax
from scipy.stats import ttest_1samp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight

from m2pi.model.calibration import log_softmax
from search.cv import calibrate as calibration
from search.cv.auc import auc_losses
from search.cv.brier import brier_losses, margins
from search.cv.calibrate import calibrate
from search.cv.judge import Judge
from search.metrics import ERROR


@pytest.mark.parametrize("balanced", [False, True])
def test_with_two_classes_it_is_the_least_brier_score_at_any_scale_of_the_scores(balanced):
    rng = np.random.default_rng(0)
    y = (rng.random(300) < 0.2).astype(int)
    scores = rng.normal(1.5 * y - 1)
    weights = compute_sample_weight("balanced" if balanced else None, y)
    least = minimize_scalar(
        lambda slope: brier_score_loss(y, expit(slope * scores), sample_weight=weights),
        bounds=(0, 20),
    ).fun
    for scale in (1e-6, 1, 1e4):
        losses = brier_losses(margins(scale * np.c_[-scores, scores], y), weights / weights.sum())
        assert np.average(losses, weights=weights) == pytest.approx(least, 2e-3)


def test_settings_that_cannot_beat_a_coin_are_ranked_by_their_mistakes():
    ranked = [[1.0, 1, -1, 0.1], [-3.0, -2, 1, 1], [-1.0, -1, -1, 0.1], [-1.0, -1e-9, -1e-9, 0]]
    losses = [brier_losses(np.array(own), np.full(4, 0.25)).mean() for own in ranked]
    assert losses[0] < 0.25 and losses[1:] == [0.375, 0.4375, 0.5]


def test_the_p_value_is_that_of_a_t_test_on_the_units_means():
    differences = np.random.default_rng(0).normal(0.3, 1, (12, 5))
    judge = Judge(ERROR, True, np.ones(1), np.zeros(60, int), np.ones(60), np.arange(60) // 5)
    expected = ttest_1samp(differences.mean(axis=1), 0, alternative="greater").pvalue
    assert judge.chance(differences.ravel()) == pytest.approx(expected)


def test_without_its_priors_the_calibration_of_two_classes_is_a_logistic_regression(monkeypatch):
    monkeypatch.setattr(calibration, "RIDGE", 1e-9)
    monkeypatch.setattr(calibration, "SMOOTHING", 1e-9)
    rng = np.random.default_rng(0)
    y, weights = (rng.random(500) < 0.1).astype(int), rng.random(500)
    lead = 1e-3 * rng.normal(1.5 * y - 1)
    slope, intercepts = calibrate(np.c_[0 * lead, lead], y, weights / weights.sum(), np.zeros(2))
    peer = LogisticRegression(C=np.inf, tol=1e-10).fit(1e3 * lead[:, None], y, weights)
    expected = [1e3 * peer.coef_.item(), peer.intercept_.item()]
    assert [slope, np.diff(intercepts).item()] == pytest.approx(expected, 1e-4)


def test_the_calibration_finds_the_slope_and_intercepts_that_drew_the_labels():
    rng = np.random.default_rng(0)
    scores, truth = rng.normal(size=(20_000, 4)), np.array([1.0, 0, -1.5, 0.5])
    y = (2.5 * scores + truth + rng.gumbel(size=scores.shape)).argmax(axis=1)
    slope, intercepts = calibrate(scores, y, np.full(len(y), 1 / len(y)), np.zeros(4))
    np.testing.assert_allclose([slope, *intercepts], [2.5, *truth], atol=0.1)
    assert not calibrate(scores, y, np.full(len(y), 1 / len(y)), None)[1].any()


@pytest.mark.parametrize(
    ("sign", "least", "most"), [(1, 0.99, 0.9999), (0, 0.5, 0.5), (-1, 0.49, 0.5)]
)
def test_perfect_empty_and_reversed_scores_keep_a_finite_positive_slope(sign, least, most):
    y = np.arange(100) % 2
    slope, _ = calibrate(scores := sign * np.eye(2)[y], y, np.full(100, 0.01), None)
    assert slope > 0 and least <= np.exp(log_softmax(slope * scores))[0, 0] <= most


@pytest.mark.parametrize("classes", [2, 4])
def test_the_auc_is_scikit_learns_with_ties_and_weights(classes):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(9, size=200).clip(max=classes - 1), rng.random(200)
    chances = softmax(np.eye(classes)[y] + rng.integers(3, size=(200, classes)), axis=1).round(12)
    losses = auc_losses(chances, y, weights)
    found = np.mean([np.average(losses[y == k], weights=weights[y == k]) for k in range(classes)])
    expected = [roc_auc_score(y == k, chances[:, k], sample_weight=weights) for k in range(classes)]
    assert 1 - found == pytest.approx(np.mean(expected))


def test_the_rows_losses_vary_as_the_auc_does_between_samples():
    rng, y = np.random.default_rng(0), (np.arange(200) < 30).astype(int)
    samples = [np.outer(rng.normal(y), [-1, 1]) for _ in range(500)]
    losses = np.array([auc_losses(scores, y, np.ones(200)) for scores in samples])
    parts = losses[:, y == 0], losses[:, y == 1]
    claimed = sum(part.var(axis=1, ddof=1).mean() / part.shape[1] for part in parts) / 4
    assert claimed == pytest.approx(np.var(sum(part.mean(axis=1) for part in parts) / 2), 0.15)
