import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit
from scipy.stats import ttest_1samp
from sklearn.metrics import brier_score_loss
from sklearn.utils.class_weight import compute_sample_weight

from search.cv.brier import Judge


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
    judge = Judge.of(y, np.arange(300), balanced)
    for scale in (1e-6, 1, 1e4):
        assert judge.mean(judge.losses(scale * scores * (2 * y - 1))) == pytest.approx(least, 2e-3)


def test_settings_that_cannot_beat_a_coin_are_ranked_by_their_mistakes():
    judge = Judge.of(np.zeros(4, int), np.arange(4), False)
    ranked = [[1.0, 1, -1, 0.1], [-3.0, -2, 1, 1], [-1.0, -1, -1, 0.1], [-1.0, -1e-9, -1e-9, 0]]
    losses = [judge.mean(judge.losses(np.array(margins))) for margins in ranked]
    assert losses[0] < 0.25 and losses[1:] == [0.375, 0.4375, 0.5]


def test_the_p_value_is_that_of_a_t_test_on_the_units_means():
    differences = np.random.default_rng(0).normal(0.3, 1, (12, 5))
    judge = Judge.of(np.zeros(60, int), np.repeat(np.arange(12), 5), False)
    expected = ttest_1samp(differences.mean(axis=1), 0, alternative="greater").pvalue
    assert judge.chance(differences.ravel()) == pytest.approx(expected)
