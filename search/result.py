"""What a finished search returns, and its two printed forms."""

import math
import shlex
from dataclasses import dataclass
from typing import Any

import pandas as pd

from m2pi.model.predictor import Model
from search.cv.memory import gigabytes
from search.cv.plan import Plan
from search.report import wording
from search.select.findings import TITLES, Findings, ModelResult
from tracking.store import Store, ui_command, uri_flag


@dataclass(frozen=True, repr=False)
class Result:
    """`summary` is what `--json` prints, and `str(result)` is the command's table."""

    findings: Findings
    run_ids: dict[str, str]
    model_uris: dict[str, str]
    report: str
    reused_trials: int
    store: Store

    @property
    def winners(self) -> dict[str, Model]:
        """Each model's winner, refitted on all training rows, with its preprocessing."""
        return {result.name: result.model for result in self.findings.models}

    @property
    def settings(self) -> pd.DataFrame:
        """A row for each setting of each model, with its errors."""
        tables = {result.name: result.settings for result in self.findings.models}
        columns = max((table.columns for table in tables.values()), key=len)
        joined = pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)
        return joined[list(dict.fromkeys(["model", *columns, *joined.columns]))]

    @property
    def summary(self) -> dict[str, Any]:
        """The winners and their errors, as plain values."""
        findings = self.findings
        return {
            "models": {result.name: self._summarise(result) for result in findings.models},
            "metric": findings.metric,
            "split": findings.split,
            "guess_error": findings.guess_error,
            "differences": [
                {
                    "model": pair.model,
                    "baseline": pair.baseline,
                    "difference": pair.estimate.value,
                    "interval": [pair.estimate.low, pair.estimate.high],
                }
                for pair in findings.differences
            ],
            "verdict": list(findings.verdict),
            "report": self.report,
        }

    def _summarise(self, result: ModelResult) -> dict[str, Any]:
        winner = result.settings.iloc[result.best]
        best: dict[str, Any] = {}
        for name in result.parameters:
            value = "inf" if math.isinf(winner[name]) else float(winner[name])
            if name.startswith("rho:"):
                best.setdefault("rho_task", {})[name.removeprefix("rho:")] = value
            elif name != "gamma_units":
                best[name] = value
        return {
            "best": best,
            "cv_error": float(winner["cv_error"]),
            "balanced_error": float(winner["balanced_error"]),
            "expected_error": result.expected.value,
            "interval": [result.expected.low, result.expected.high],
            "test_error": result.test_error,
            "test_balanced_error": result.test_balanced_error,
            "task_errors": result.task_errors,
            "solver": result.solver,
            "settings": len(result.settings),
            "failed_settings": int((result.settings["failure"] != "").sum()),
            "reused_trials": self.reused_trials,
            "notes": list(result.notes),
            "run_id": self.run_ids[result.name],
            "model_uri": self.model_uris[result.name],
        }

    def __repr__(self) -> str:
        findings, measure = self.findings, wording.measure(self.findings.metric)
        rows = [
            ["Model", f"Expected {measure}", "95% interval", "Best CV", f"Test {measure}", "Winner"]
        ]
        for result in findings.models:
            best = result.settings[wording.criterion(findings.metric)].iloc[result.best]
            rows.append(
                [
                    TITLES[result.name],
                    wording.percent(result.expected.value),
                    wording.interval(result.expected),
                    wording.percent(best),
                    wording.percent(result.test_figure(findings.metric)),
                    wording.winner(result),
                ]
            )
        rows.append(["Guessing", wording.percent(findings.guess_error), "", "", "", ""])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        steps = [f"Report:  {self.report}", f"Review:  {ui_command(self.store)}"]
        for name, uri in self.model_uris.items():
            words = ["python", "-m", "search.predict", uri, "FILE", *uri_flag(self.store)]
            steps.append(f"Predict: {shlex.join(words)}  # {TITLES[name]}")
        return "\n\n".join("\n".join(part) for part in (table, findings.verdict, steps) if part)


def needs(plan: Plan) -> dict[str, Any]:
    """What a search will take, as `--dry-run --json` prints it."""
    return {
        "settings": {grid.model: len(grid.settings) for grid in plan.grids},
        "folds": plan.folds.count,
        "split": plan.folds.split,
        "fits": plan.fits,
        "trials": len(plan.trials),
        "solver": plan.solver_config.solver,
        "trial_memory_bytes": plan.memory.trial,
        "driver_memory_bytes": plan.memory.driver,
    }


def describe_plan(plan: Plan, in_full: bool) -> str:
    """The size of a search and, `in_full`, its axes and memory."""
    sizes = ", ".join(f"{len(grid.settings):,} of {TITLES[grid.model]}" for grid in plan.grids)
    lines = [
        f"Settings: {sizes}. {plan.folds.count} folds make {plan.fits:,} fits in "
        f"{len(plan.trials):,} trials, solved by {plan.solver_config.solver}."
    ]
    if in_full:
        axes = {axis: grid.table[axis] for grid in plan.grids for axis in grid.axes}
        for axis, values in axes.items():
            shown = " ".join(map(wording.number, sorted(set(values))))
            lines.append(f"  {wording.symbol(axis)}: {shown}")
        lines.append(
            f"Memory: up to {gigabytes(plan.memory.trial)} for each trial that runs at once, and "
            f"{gigabytes(plan.memory.driver)} for the driver."
        )
    return "\n".join(lines)
