"""Turn what `--data` names into a data set that suits the models that were asked for."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from search.cv.axes import AXES, TASK_AXES, flag
from search.data.dataset import Dataset
from search.data.tables.roles import Roles
from search.errors import InputError
from search.models import having, lacking
from search.options import Options

BUILT_IN = ("digits", "isolet", "sad")

Table: TypeAlias = str | Path | pd.DataFrame


def load(data: Table | Dataset, test: Table | None, options: Options) -> Dataset:
    """Read and check the data. Whatever is wrong with it raises InputError."""
    if isinstance(data, Dataset):
        dataset = data
    elif isinstance(data, str) and data in BUILT_IN:
        dataset = _built_in(data, test, options)
    else:
        from search.data.tables.table import load_table

        dataset = load_table(_source(data), None if test is None else _source(test), options.roles)
    _check_models(dataset, options.with_model(dataset.parts))
    return dataset


def _source(table: Table) -> Path | pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else Path(table)


def _built_in(name: str, test: Table | None, options: Options) -> Dataset:
    pca = tuple(options.roles.privileged) == ("pca",)
    roles = replace(options.roles, privileged=()) if pca else options.roles
    if test is not None or roles != Roles():
        raise InputError(
            f"--data {name} is built in and has its own roles; --test, --label and the other "
            "column flags need --data FILE"
        )
    if name == "digits":
        from search.data.builtin.digits import load_digits

        dataset = load_digits()
    else:
        from search.data.builtin.uci import load_isolet, load_sad

        dataset = (load_isolet if name == "isolet" else load_sad)(Path(options.data_dir))
    if not pca or dataset.pca:
        return dataset
    return replace(
        dataset,
        train=replace(dataset.train, privileged=None),
        privileged_columns=(),
        pca=True,
        summary=(*dataset.summary, "Its privileged features are replaced by principal components."),
    )


def _check_models(dataset: Dataset, options: Options) -> None:
    roles = {"tasks": ("--task", "tasks"), "privileged": ("--privileged", "privileged features")}
    for part, (role, noun) in roles.items():
        asked = [name for name in options.models if name in having(part)]
        if asked and part not in dataset.parts:
            raise InputError(
                f"--model {asked[0]} needs {role}; the models without {noun} are "
                + " and ".join(lacking(part))
            )
        extras = ["shuffle_privileged"] * (options.shuffle_privileged and part == "privileged")
        extras += [
            n for n, a in AXES.items() if n in options.axes and a.optional and a.needs == part
        ]
        if extras and not asked:
            raise InputError(f"{flag(extras[0])} needs --model {' or '.join(having(part))}")
    for keyword in TASK_AXES:
        for task in options.axes.get(keyword, ()):
            if task not in dataset.tasks:
                known = ", ".join(map(repr, dataset.tasks[:20])) or "none, without --task"
                raise InputError(
                    f"{flag(keyword)} names the unknown task {task!r}; the tasks are {known}"
                )
