import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from m2pi.preprocessing import Preprocessor, principal_components, principal_directions

NAN = np.nan


def test_numbers_are_imputed_and_scaled_and_text_is_one_hot():
    values = np.array([[1, 0, 5, NAN], [3, 2, 5, NAN], [NAN, 2, 5, NAN], [NAN, 2, 5, NAN]])
    fitted = Preprocessor.fit(values, np.array([False, True, False, False]), standardise=True)
    features = fitted.transform(np.array([[4, 0, 9, 9], [NAN, NAN, 9, 9], [2, 1, 9, 9]]))
    np.testing.assert_allclose(features, [[2, 0.75, -0.75], [0, 0, 0], [0, -0.25, -0.75]])


def test_scaling_absorbs_a_column_a_million_times_the_others():
    values = np.random.default_rng(0).normal(size=(20, 3))
    plain, huge = (
        Preprocessor.fit(v, np.zeros(3, bool), standardise=True).transform(v)
        for v in (values, values * [1e6, 1, 1])
    )
    np.testing.assert_allclose(plain, huge, atol=1e-12)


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
