"""Recognises a search in a journal of format 1, which hashed reprs and went by position."""

from search.cv.journal import Format1
from search.cv.plan import Plan, digest
from search.cv.prepare import Scaling
from search.cv.trial import Trial


def as_format_1(plan: Plan) -> Format1:
    """The texts and the order here are that format's, and must never change."""
    trials, solver = sorted(plan.trials, key=_position), plan.solver_config
    texts = [
        f"Trial(fold={t.fold}, space=Space(sigma={t.kernel.sigma}, rho={t.kernel.rho}, "
        f"transfer={t.kernel.transfer}), betas={t.betas}, gammas={t.gammas})"
        for t in trials
    ]
    effort = f"Effort(solver={solver.solver!r}, tol={solver.tol!r}, max_passes={solver.max_passes})"
    scale, data = trials[0].scaling.scale, plan.training_data
    papers = all(t.scaling == Scaling(scale) and t.kernel.kernel == "rbf" for t in trials)
    known = papers and scale != "rank" and not plan.options.adaptive  # format 1 had no other search
    identity = {
        "grid": digest(f"({', '.join(texts)})".encode()) if known else "",
        "preprocessing": digest(scale == "standard", data.pca, data.shuffle_seed),
        "solver": digest(effort.encode()),
    }
    return Format1(identity, [trial.key for trial in trials])


def _position(trial: Trial) -> tuple[object, ...]:
    kernel, path = trial.kernel, (-trial.betas[0], -trial.gammas[0])
    return trial.fold, kernel.transfer, kernel.rho is None, -kernel.sigma, kernel.rho or (), path
