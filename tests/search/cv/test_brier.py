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


@pytest.mark.parametrize("margins", [[-1.0, -2, 0.1], [0.0, 0, 0]])
def test_scores_that_are_wrong_or_say_nothing_are_worth_a_coin(margins):
    judge = Judge.of(np.zeros(3, int), np.arange(3), False)
    assert judge.losses(np.array(margins)).mean() == pytest.approx(0.25, abs=0.01)


def test_the_p_value_is_that_of_a_t_test_on_the_units_means():
    differences = np.random.default_rng(0).normal(0.3, 1, (12, 5))
    judge = Judge.of(np.zeros(60, int), np.repeat(np.arange(12), 5), False)
    expected = ttest_1samp(differences.mean(axis=1), 0, alternative="greater").pvalue
    assert judge.chance(differences.ravel()) == pytest.approx(expected)
