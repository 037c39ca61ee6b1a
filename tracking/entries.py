"""What the record is handed: the contents of runs, with no word of how they were found."""

from dataclasses import dataclass

from m2pi.model.predictor import Model

FORMAT = "1"  # raised when a key changes its name or meaning

SEARCH_TAG = "m2pi.search_id"
KIND_TAG = "m2pi.kind"
MODEL_TAG = "m2pi.model"
MODEL_URI_TAG = "m2pi.model_uri"
NOTE_TAG = "mlflow.note.content"  # a description, in Markdown
SETTING_TAG = "m2pi.setting"


@dataclass(frozen=True)
class Entry:
    """The contents of a run. Its name is the tag `mlflow.runName`."""

    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float]


@dataclass(frozen=True)
class Child:
    """The run of one setting, which is dated `age` milliseconds before its parent."""

    entry: Entry
    status: str
    age: int


@dataclass(frozen=True)
class Parent:
    """The run of one model's search, and the name that its model gets."""

    entry: Entry
    children: list[Child]
    model: Model
    title: str


@dataclass(frozen=True)
class Pages:
    """What is written of a parent once the models have URIs. `files` holds text, by path."""

    description: str
    files: dict[str, str]
