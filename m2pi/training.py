"""One fit, from arrays to a classifier. The estimators and the search's refit both end here."""

from dataclasses import dataclass, replace

from m2pi.classifier import Classifier
from m2pi.kernels import mean_squared_distance
from m2pi.problem import MEMORY, Kernel, Problem, Sample, precision
from m2pi.solvers.loop import Outcome, SolverConfig
from m2pi.transfer import Transfer


@dataclass(frozen=True)
class Fit:
    """A fitted classifier, the value of the paper's objective, and how the solver ended."""

    classifier: Classifier
    objective: float
    outcome: Outcome


def train(
    sample: Sample,
    kernel: Kernel,
    beta: float,
    gamma: float,
    solver_config: SolverConfig,
    memory: int = MEMORY,
    transfer: float = 0.0,
) -> Fit:
    """Solve one setting from a cold start. `transfer` is the weight of h(x) in the kernel."""
    mapping = None
    if transfer:
        assert sample.privileged is not None
        mapping = Transfer.fit(sample.features, sample.privileged)
        sample = replace(sample, features=mapping.mix(sample.features, transfer))
    dtype = precision(solver_config, kernel, beta, mean_squared_distance(sample.features))
    problem = Problem(sample, dtype, memory=memory)
    (solution,) = problem.path(kernel, [beta], [gamma], solver_config)
    classifier = replace(problem.classifier(solution), transfer=mapping, weight=transfer)
    return Fit(classifier, solution.objective, solution.outcome)
