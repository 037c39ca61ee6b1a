"""One fit and one prediction, against SVC on many shapes and against Clarabel on the whole QP."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.measure import print_table
from m2pi import MSVM, M2PiSVM
from m2pi.kernels import RBF, mean_squared_distance
from m2pi.preprocessing import principal_components
from search.data.builtin.uci import load_isolet, load_sad

DEFAULT = (1.0, 0.25)  # σ × the mean squared distance, and β
CORNERS = [(1 / 16, 4.0), (1 / 16, 0.001), (4.0, 4.0), (4.0, 0.001)]


def synthetic(rows, columns, classes, noise, separation=1.5):
    """Gaussian clusters; `noise` is the share of labels that are drawn at random."""
    return make_classification(
        rows,
        columns,
        n_informative=min(columns, 40) - 2,
        n_classes=classes,
        n_clusters_per_class=2,
        class_sep=separation,
        flip_y=noise,
        random_state=0,
    )


def shapes(data_dir: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, bool]]:
    """Name, features, labels, and whether the corners of the grid are timed too."""
    yield "2 clean classes", *synthetic(6250, 10, 2, 0.0), False
    yield "2 noisy classes", *synthetic(6250, 10, 2, 0.3), True
    yield "2 noisy classes", *synthetic(25_000, 10, 2, 0.3), False
    yield "2 noisy classes", *synthetic(6250, 1000, 2, 0.3), False
    yield "40 classes", *synthetic(6250, 10, 40, 0.02), False
    yield "40 classes", *synthetic(6250, 1000, 40, 0.02, 3.0), False
    files = [data_dir / f"winequality-{colour}.csv" for colour in ("red", "white")]
    wine = np.vstack([np.loadtxt(file, delimiter=";", skiprows=1) for file in files])
    yield "wine quality", wine[:, :-1], wine[:, -1], True
    for name, load in [("SAD", load_sad), ("Isolet", load_isolet)]:
        rows = load(data_dir).train
        yield name, rows.features, rows.labels, True


def split(x, y):
    """Standardised training rows, and a fifth held out."""
    order = np.random.default_rng(0).permutation(len(y))
    test, train = np.split(order, [len(y) // 5])
    scaler = StandardScaler().fit(x[train])
    return scaler.transform(x[train]), y[train], scaler.transform(x[test]), y[test]


def timed(call: Callable):
    """The least wall time of up to three calls, stopping once they have taken a second."""
    times = []
    while len(times) < 3 and sum(times) < 1:
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
    return min(times), value


def pair(x, width, beta):
    sigma = width / mean_squared_distance(x)
    return MSVM(sigma=sigma, beta=beta), SVC(gamma=sigma, C=1 / beta, cache_size=2048)


def fit_and_predict(data_dir: Path) -> None:
    """MSVM against SVC, with the same kernel, penalty and cache."""
    MSVM().fit(*synthetic(2000, 10, 3, 0.1))  # load the compiled solver
    rows = []
    for name, features, labels, corners in shapes(data_dir):
        x, y, x_test, y_test = split(features, labels)
        for width, beta in [DEFAULT, *(CORNERS if corners else [])]:
            models = pair(x, width, beta)
            (ours, mine), (peer, theirs) = (
                timed(lambda m=m, x=x, y=y, z=x_test: m.fit(x, y).predict(z)) for m in models
            )
            errors = (f"{(guess != y_test).mean():.1%}" for guess in (mine, theirs))
            short = "" if models[0].converged_ else " (stopped short)"
            shape = f"{name}, {len(y):,} × {x.shape[1]:,}"
            times = f"{ours:.3f} s{short}", f"{peer:.3f} s", f"{peer / ours:.1f}×"
            rows.append([shape, f"{width:g}", f"{beta:g}", *times, *errors])
    print_table(["Data", "σ·d²", "β", "MSVM", "SVC", "Ratio", "Our error", "Its error"], rows)


def predict(data_dir: Path) -> None:
    """100,000 new rows, made by jittering held-out ones."""
    rows, random, sad = [], np.random.default_rng(0), load_sad(data_dir).train
    for name, *data in [
        ("SAD", sad.features, sad.labels),
        ("2 noisy classes, 10 columns", *synthetic(6250, 10, 2, 0.3)),
    ]:
        x, y, x_test, _ = split(*data)
        new = random.choice(x_test, 100_000) + 0.1 * random.normal(size=(100_000, x.shape[1]))
        fitted = [model.fit(x, y) for model in pair(x, *DEFAULT)]
        ours, peer = (timed(lambda m=m, z=new: m.predict(z))[0] for m in fitted)
        rows.append([name, f"{ours:.2f} s", f"{peer:.2f} s", f"{peer / ours:.1f}×"])
    print_table(["Predict 100,000 rows", "MSVM", "SVC", "Ratio"], rows)


def whole_qp(data_dir: Path) -> None:
    """M²PiSVM on 800 rows of SAD, against its whole dual handed to Clarabel."""
    import cvxpy as cp

    sad = load_sad(data_dir).train
    rows = np.random.default_rng(0).choice(len(sad.labels), 800, replace=False)
    x, y, task = (
        StandardScaler().fit_transform(sad.features[rows]),
        sad.labels[rows],
        sad.tasks[rows],
    )
    x_star = principal_components(x)
    model = M2PiSVM(task_column=0, solver="clarabel")
    ours, _ = timed(lambda: model.fit(np.column_stack([task, x]), y, X_star=x_star))

    start = time.perf_counter()
    same, one_hot = (task[:, None] == task) / model.rho, np.eye(10)[y]
    q = cp.psd_wrap((1 + same) * RBF.matrix(x, x, model.sigma_) / model.beta)
    q_star = cp.psd_wrap(same * RBF.matrix(x_star, x_star, model.sigma_star_) / model.gamma_)
    a, b = (cp.Variable(one_hot.shape, nonneg=True) for _ in range(2))
    d, u = one_hot - a, 1 - a - b - 8 * one_hot
    forms = sum(cp.quad_form(d[:, k], q) + cp.quad_form(u[:, k], q_star) for k in range(10))
    objective = cp.Minimize(cp.sum(cp.multiply(one_hot, a + b)) + forms / 2)
    problem = cp.Problem(objective, [cp.sum(a, axis=1) == 1, cp.sum(b, axis=1) == 1])
    optimum = 3 * len(y) - problem.solve(cp.CLARABEL, direct_solve_method="faer")
    peer = time.perf_counter() - start
    print_table(
        ["Working set", "Whole QP", "Ratio", "Our objective", "Its objective"],
        [
            [
                f"{ours:.2f} s",
                f"{peer:.0f} s",
                f"{peer / ours:.0f}×",
                f"{model.objective_:.2f}",
                f"{optimum:.2f}",
            ]
        ],
    )
