"""One fit and one prediction, against SVC, intelex's SVC, and Clarabel on the whole QP."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC

from benchmarks.measure import print_table
from benchmarks.shapes import Shape, fashion_shapes, shapes, synthetic, unseen_shapes
from m2pi import M2SVM, MSVM, M2PiSVM
from m2pi.kernels import KERNELS, RBF
from m2pi.preprocessing import principal_components
from search.data.builtin.uci import load_sad

CACHE = 4096  # MiB, which is ours by default
MOST_SVC_CELLS = 5_000_000  # on more, plain SVC takes many minutes


def split(shape: Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features, standardised as the training rows are; those rows; and the others."""
    rows = len(shape.y)
    test, train = np.split(np.random.default_rng(0).permutation(rows), [rows // 5])
    if shape.held_out:
        train, test = np.split(np.arange(rows), [rows - shape.held_out])
    return StandardScaler().fit(shape.x[train]).transform(shape.x), train, test


def timed(call: Callable):
    """The least wall time of up to three calls, stopping once they have taken a second."""
    times = []
    while len(times) < 3 and sum(times) < 1:
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
    return min(times), value


def ours(shape: Shape, x: np.ndarray, train: np.ndarray, test: np.ndarray) -> tuple[float, float]:
    """The seconds and the error of the fullest model that the shape allows."""
    sigma = shape.width / KERNELS[shape.options.get("kernel", "rbf")].spread(x[train])
    model, extra = MSVM(sigma=sigma, beta=shape.beta, **shape.options), {}
    if shape.tasks is not None:
        kind = M2SVM if shape.privileged is None else M2PiSVM
        model, x = kind(task_column=0, **model.get_params()), np.column_stack([shape.tasks, x])
    if shape.privileged is not None:
        extra["X_star"] = scale(shape.privileged[train])
    figures = _run(model, shape.y, x, train, test, **extra)
    assert model.converged_
    return figures


def peer(kind: type, shape: Shape, x: np.ndarray, train: np.ndarray, test: np.ndarray):
    """A peer has no L1 kernel, tasks or privileged features, so it does without them."""
    sigma, weights = shape.width / RBF.spread(x[train]), shape.options.get("class_weight")
    model = kind(gamma=sigma, C=1 / shape.beta, class_weight=weights, cache_size=CACHE)
    return _run(model, shape.y, x, train, test)


def _run(model, y, x, train, test, **extra) -> tuple[float, float]:
    own, labels, new = x[train], y[train], x[test]
    seconds, predicted = timed(lambda: model.fit(own, labels, **extra).predict(new))
    return seconds, (predicted != y[test]).mean()


def _compare(all_shapes: Iterable[Shape]) -> None:
    from sklearnex.svm import SVC as IntelSVC

    x, y = synthetic(3000, 40, 3, 0.1)
    for kernel in KERNELS:  # compile every path
        warm = Shape("", x, y, tasks=y % 2, privileged=x[:, :2], options={"kernel": kernel})
        ours(warm, *split(warm))
        MSVM(cache_size=4, kernel=kernel).fit(x, y)
    peer(IntelSVC, warm, *split(warm))
    rows, ratios = [], []
    for shape in all_shapes:
        x, train, _ = parts = split(shape)
        (seconds, error), (intel, its_error) = ours(shape, *parts), peer(IntelSVC, shape, *parts)
        small = len(train) * x.shape[1] <= MOST_SVC_CELLS
        plain = f"{peer(SVC, shape, *parts)[0] / seconds:.1f}×" if small else ""
        ratios.append(intel / seconds)
        name = f"{shape.name}, {len(train):,} × {x.shape[1]:,}"
        times = f"{seconds:.3g} s", plain, f"{ratios[-1]:.1f}×"
        setting = f"{shape.width:.2g}", f"{shape.beta:.2g}"
        rows.append([name, *setting, *times, f"{error:.1%}", f"{its_error:.1%}"])
    print_table(["Data", "σ·d", "β", "Ours", "SVC", "intelex", "Our error", "intelex's"], rows)
    print(f"{gmean(ratios):.1f}× intelex by the geometric mean\n")


def fit_and_predict(data_dir: Path) -> None:
    _compare(shapes(data_dir))


def unseen(data_dir: Path) -> None:
    _compare(unseen_shapes(data_dir))


def fashion(data_dir: Path) -> None:
    _compare(fashion_shapes())


def predict(data_dir: Path) -> None:
    """100,000 new rows, made by jittering held-out ones."""
    rows, random, sad = [], np.random.default_rng(0), load_sad(data_dir).train
    for shape in [
        Shape("SAD", sad.features, sad.labels),
        Shape("2 noisy classes, 10 columns", *synthetic(6250, 10, 2, 0.3)),
    ]:
        x, train, test = split(shape)
        new = random.choice(x[test], 100_000) + 0.1 * random.normal(size=(100_000, x.shape[1]))
        sigma = shape.width / RBF.spread(x[train])
        models = MSVM(sigma=sigma, beta=shape.beta), SVC(gamma=sigma, C=1 / shape.beta)
        fitted = [model.fit(x[train], shape.y[train]) for model in models]
        own, other = (timed(lambda m=m, z=new: m.predict(z))[0] for m in fitted)
        rows.append([shape.name, f"{own:.2f} s", f"{other:.2f} s", f"{other / own:.1f}×"])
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
    own, _ = timed(lambda: model.fit(np.column_stack([task, x]), y, X_star=x_star))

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
    other = time.perf_counter() - start
    print_table(
        ["Working set", "Whole QP", "Ratio", "Our objective", "Its objective"],
        [
            [
                f"{own:.2f} s",
                f"{other:.0f} s",
                f"{other / own:.0f}×",
                f"{model.objective_:.2f}",
                f"{optimum:.2f}",
            ]
        ],
    )
