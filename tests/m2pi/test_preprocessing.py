import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import norm, rankdata, zscore
from sklearn.decomposition import PCA

from m2pi.preprocessing import Preprocessor, principal_components, principal_directions

NAN = np.nan


def test_numbers_are_imputed_and_scaled_and_text_is_one_hot():
    values = np.array([[1, 0, 5, NAN], [3, 2, 5, NAN], [NAN, 2, 5, NAN], [NAN, 2, 5, NAN]])
    fitted = Preprocessor.fit(values, np.array([False, True, False, False]), "standard")
    features = fitted.transform(np.array([[4, 0, 9, 9], [NAN, NAN, 9, 9], [2, 1, 9, 9]]))
    np.testing.assert_allclose(features, [[2, 0.75, -0.75], [0, 0, 0], [0, -0.25, -0.75]])


def test_scaling_absorbs_a_column_a_million_times_the_others():
    values = np.random.default_rng(0).normal(size=(20, 3))
    plain, huge = (
        Preprocessor.fit(v, np.zeros(3, bool), "standard").transform(v)
        for v in (values, values * [1e6, 1, 1])
    )
    np.testing.assert_allclose(plain, huge, atol=1e-12)


@pytest.mark.parametrize(("rows", "tolerance"), [(100, 1e-9), (3000, 0.1)])
def test_ranks_are_scipys_normal_scores_with_ties_and_text_left_alone(rows, tolerance):
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.integers(2, size=rows), rng.random(rows), rng.poisson(1, rows)])
    fitted = Preprocessor.fit(values, np.array([True, False, False]), "rank")
    features = fitted.transform(values)
    expected = zscore(norm.ppf((rankdata(values[:, 1:], axis=0) - 0.5) / rows))
    inner = np.abs(expected) < 2.3  # the first and last knots are far apart
    np.testing.assert_allclose(features[:, :2][inner], expected[inner], atol=tolerance)
    np.testing.assert_allclose(features[:, 3], values[:, 0] - values[:, 0].mean())


def test_ranks_ignore_how_far_out_a_value_lies_and_put_an_empty_cell_in_the_middle():
    values = np.array([[1.0], [2], [3], [4], [5], [NAN]])
    plain, wild = (
        Preprocessor.fit(v, np.zeros(1, bool), "rank").transform(np.vstack([v, [[-70], [3.5]]]))
        for v in (values, np.where(values == 5, 9999, values))
    )
    np.testing.assert_allclose(plain, wild)
    assert (plain[5], plain[6], plain[7]) == (0, plain[0], pytest.approx(plain[3] / 2))


@pytest.mark.parametrize("shape", [(80, 20), (20, 80)])
def test_principal_components_agree_with_scikit_learns(shape):
    features = np.random.default_rng(0).normal(size=shape) * 0.8 ** np.arange(shape[1])
    ours, theirs = principal_components(features), PCA(0.98).fit_transform(features)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(pdist(ours), pdist(theirs))


@pytest.mark.parametrize("shape", [(80, 20), (20, 80)])
def test_principal_directions_agree_with_scikit_learns(shape):
    features = np.random.default_rng(0).normal(size=shape) * 0.8 ** np.arange(shape[1])
    ours = principal_directions(features - features.mean(axis=0), 5)
    theirs = PCA(5, svd_solver="full").fit(features).components_
    np.testing.assert_allclose(np.abs(theirs @ ours[:, ::-1]), np.eye(5), atol=1e-9)
