import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from m2pi.relevance import error_slopes, relevances


def test_the_slopes_are_those_of_scikit_learns_leave_one_out_error():
    rng = np.random.default_rng(0)
    points, targets, tasks = (
        rng.normal(0, 0.5, (15, 3)),
        rng.normal(size=(15, 2)),
        np.arange(15) % 2,
    )
    kinship = np.where(tasks[:, None] == tasks, 1.0, 0.5)

    def log_error(logs):
        scaled = points * np.exp(logs[:3])
        kernel = kinship * np.exp(-cdist(scaled, scaled, "sqeuclidean"))
        ridge = KernelRidge(0.3 * np.exp(logs[3]), kernel="precomputed")
        predicted = cross_val_predict(ridge, kernel, targets, cv=LeaveOneOut())
        return np.log(((predicted - targets) ** 2).sum())

    expected = [(log_error(step) - log_error(-step)) / 2e-5 for step in 1e-5 * np.eye(4)]
    np.testing.assert_allclose(
        np.append(*error_slopes(points, targets, kinship, 0.3)), expected, 1e-5
    )


@pytest.mark.parametrize("rows", [200, 1500])
def test_columns_that_matter_only_together_outweigh_noise_and_a_columns_features_share_one(rows):
    x = np.random.default_rng(0).normal(size=(rows, 9))
    source = np.array([0, 1, 2, 3, 4, 5, 7, 7, 7])
    weights = relevances(x, source, x[:, 0] * x[:, 1] > 0, np.zeros(rows))
    assert weights[:2].min() > 0.5 > 0.25 > weights[2:].max()
    assert weights.max() == 1 and len(set(weights[6:])) == 1


def test_a_column_that_two_tasks_use_in_opposite_ways_is_found_only_with_the_tasks():
    x, tasks = np.random.default_rng(0).normal(size=(300, 6)), np.arange(300) % 2
    known, pooled = (
        relevances(x, np.arange(6), (x[:, 3] > 0) ^ tasks, t) for t in (tasks, 0 * tasks)
    )
    assert np.delete(known, 3).max() < 0.25 < np.delete(pooled, 3).max()


def test_copies_a_far_point_and_a_lone_class_leave_the_weights_finite():
    x = np.repeat(np.random.default_rng(0).normal(size=(5, 3)), 40, axis=0)
    x[0] = 1e9
    for labels in (np.arange(200) // 40, np.arange(200) % 2, np.zeros(200), np.arange(200) == 0):
        weights = relevances(x, np.arange(3), labels, np.zeros(200))
        assert ((weights > 0) & (weights <= 1)).all()
