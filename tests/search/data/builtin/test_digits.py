import numpy as np
from sklearn import datasets

from search.data.builtin.digits import load_digits


def images_of(dataset, task):
    rows = dataset.train.tasks == dataset.tasks.index(task)
    return (
        dataset.train.features[rows].reshape(-1, 8, 8),
        dataset.train.privileged[rows].reshape(-1, 8, 8),
    )


def test_every_task_has_ten_training_rows_of_every_digit_and_the_rest_are_held_out():
    dataset = load_digits()
    assert np.bincount(dataset.train.tasks * 10 + dataset.train.labels).tolist() == [10] * 30
    assert dataset.test.features.shape == (1497, len(dataset.columns))
    assert dataset.test.privileged is None
    assert set(dataset.test.tasks) == {0, 1, 2}


def test_held_out_rows_are_the_other_images_and_are_damaged_too():
    source, dataset = datasets.load_digits(), load_digits()
    trained = set(map(tuple, dataset.train.privileged))
    others = np.array([tuple(image) not in trained for image in source.data])
    test, clean = dataset.test, source.data[others]
    np.testing.assert_array_equal(test.labels, source.target[others])
    masked = test.tasks == dataset.tasks.index("masked")
    assert ((test.features == clean) | (test.features == 0))[masked].all()
    assert (test.features != clean)[~masked].any(axis=1).all()


def test_the_privileged_features_are_original_images_of_the_right_digit():
    source, train = datasets.load_digits(), load_digits().train
    digit_of = dict(zip(map(tuple, source.data), source.target, strict=True))
    assert [digit_of[tuple(image)] for image in train.privileged] == train.labels.tolist()


def test_each_task_damages_the_image_in_its_own_way():
    dataset = load_digits()

    blurred, clean = images_of(dataset, "blurred")
    np.testing.assert_allclose(blurred[:, 3, 4], clean[:, 2:5, 3:6].mean(axis=(1, 2)), atol=1e-12)

    masked, clean = images_of(dataset, "masked")
    assert np.all((masked == clean) | (masked == 0))
    assert 0 < (masked != clean).sum(axis=(1, 2)).max() <= 16

    noisy, clean = images_of(dataset, "noisy")
    assert 3.8 < (noisy - clean).std() < 4.2


def test_every_load_gives_the_same_rows():
    np.testing.assert_array_equal(load_digits().train.features, load_digits().train.features)
