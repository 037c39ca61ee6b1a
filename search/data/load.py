"""Turn what `--data` names into a data set that suits the models that were asked for."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from m2pi.preprocessing import varying
from search.data.dataset import Dataset
from search.data.tables.roles import Roles
from search.errors import InputError
from search.options import WITH_PRIVILEGED, WITH_TASKS, Options

BUILT_IN = ("digits", "isolet", "sad")
MAX_ROWS = 200_000
MAX_CLASSES = 500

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
    _check_size(dataset)
    _check_models(dataset, options)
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


def _check_size(dataset: Dataset) -> None:
    rows, classes = len(dataset.train.labels), np.unique(dataset.train.labels)
    if rows > MAX_ROWS:
        raise InputError(f"{dataset.name} has {rows:,} rows; the limit is {MAX_ROWS:,}")
    if len(classes) < 2:
        only = dataset.classes[classes[0]]
        raise InputError(f"{dataset.name}: --label holds only one class, {only!r}; two are needed")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{dataset.name}: --label holds {len(classes):,} classes; the limit is {MAX_CLASSES}. "
            "Is it a measurement or an identifier?"
        )
    if not varying(dataset.train.features).any():
        raise InputError(f"{dataset.name}: every feature column is constant or empty")


def _check_models(dataset: Dataset, options: Options) -> None:
    axes = options.axes
    with_tasks = [name for name in options.models if name in WITH_TASKS]
    with_privileged = [name for name in options.models if name in WITH_PRIVILEGED]
    if with_tasks and dataset.task_column is None:
        raise InputError(
            f"--model {with_tasks[0]} needs --task; the models without tasks are msvm and mpisvm"
        )
    if with_privileged and dataset.train.privileged is None and not dataset.pca:
        raise InputError(
            f"--model {with_privileged[0]} needs --privileged; the models without privileged "
            "features are msvm and m2svm"
        )
    if not with_privileged and (axes.transfer is not None or options.shuffle_privileged):
        given = "--shuffle-privileged" if options.shuffle_privileged else "--transfer"
        raise InputError(f"{given} needs --model mpisvm or m2pisvm")
    for task in axes.rho_task:
        if task not in dataset.tasks:
            known = ", ".join(map(repr, dataset.tasks[:20])) or "none, without --task"
            raise InputError(f"--rho-task names the unknown task {task!r}; the tasks are {known}")
