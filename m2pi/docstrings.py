"""The text of each parameter and attribute, written once for the four estimators' docstrings."""

import inspect
import textwrap
from typing import TypeVar

Estimator = TypeVar("Estimator", bound=type)

# Each name's type and meaning. Defaults are read from the constructors.
PARAMETERS = {
    "sigma": (
        "float or None",
        "The kernel is exp(−σ d(x, z)). None is 1 over the mean of d between the rows.",
    ),
    "beta": ("float", "The penalty, 1/C. Larger is smoother."),
    "kernel": (
        "{'rbf', 'l1'}",
        "The distance d, in both spaces: the paper's ‖x − z‖², or ‖x − z‖₁.",
    ),
    "gamma": (
        "float or None",
        "The penalty on the correction, which infinity drops. None is 10 mean row sums of Q*.",
    ),
    "sigma_star": (
        "float or None",
        "The privileged kernel's σ. None is σ times the ratio of the two spaces' mean distances.",
    ),
    "transfer": (
        "float from 0 to 1",
        "The share of the kernel's distance that is measured between the rows' estimated "
        "privileged features. 0 is the paper's model.",
    ),
    "rho": (
        "float or mapping from task to float",
        "Larger keeps a task closer to the shared classifier M₀.",
    ),
    "task_column": (
        "str, int or None",
        "The column of X that names each row's task. It is not a feature. None means one task.",
    ),
    "class_weight": (
        "mapping from label to float, 'balanced' or None",
        "Multiplies the `sample_weight` of each class's rows. 'balanced' gives every class the "
        "same total.",
    ),
    "solver": (
        "{'auto', 'clarabel', 'smo'}",
        "'auto' is Clarabel on small problems and SMO beyond.",
    ),
    "tol": ("float", "The bound on the relative duality gap."),
    "max_iter": (
        "int or None",
        "The cap on SMO passes. None is 20,000, or more for fewer than 500 rows.",
    ),
    "cache_size": ("float", "The most memory, in MiB, that kernel values may take."),
}
ATTRIBUTES = {
    "classes_": ("ndarray", "The labels, in the order of the scores."),
    "tasks_": ("ndarray", "The tasks seen in training, or [0] without a task column."),
    "sigma_": ("float", "The σ that was used."),
    "gamma_": ("float", "The γ that was used, which is infinite without privileged features."),
    "sigma_star_": ("float", "The privileged kernel's σ. Only a finite γ uses it."),
    "solver_": ("str", "The solver that answered. If SMO did in Clarabel's place, `fit` warns."),
    "converged_": ("bool", "Whether the gap is within `tol`. If it is not, `fit` warns."),
    "duality_gap_": ("float", "The relative duality gap at which the fit ended."),
    "n_iter_": ("int", "The passes that SMO took."),
    "objective_": ("float", "The value of the paper's objective."),
    "classifier_": ("Classifier", "The support vectors, and all else that prediction needs."),
    "n_features_in_": ("int", "The number of columns of X, counting any task column."),
    "feature_names_in_": ("ndarray", "Their names, if X had names that are all strings."),
}


def documented(estimator: Estimator) -> Estimator:
    """Append the constructor's parameters, and the attributes, to a class's docstring."""
    lines = [inspect.cleandoc(estimator.__doc__ or ""), "", "Parameters", "----------"]
    for name, parameter in inspect.signature(estimator).parameters.items():
        kind, text = PARAMETERS[name]
        lines += _entry(name, f"{kind}, default {parameter.default!r}", text)
    lines += ["", "Attributes", "----------"]
    for name, (kind, text) in ATTRIBUTES.items():
        lines += _entry(name, kind, text)
    estimator.__doc__ = "\n".join(lines)
    return estimator


def _entry(name: str, kind: str, text: str) -> list[str]:
    return [f"{name} : {kind}", *(f"    {line}" for line in textwrap.wrap(text, 84))]
