"""The paper's four models, and which parts each has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variant:
    """A model: its title, and which of "tasks" and "privileged" features it uses."""

    title: str
    parts: frozenset[str] = frozenset()


MODELS = {
    "msvm": Variant("MSVM"),
    "mpisvm": Variant("MPiSVM", frozenset({"privileged"})),
    "m2svm": Variant("M²SVM", frozenset({"tasks"})),
    "m2pisvm": Variant("M²PiSVM", frozenset({"tasks", "privileged"})),
}
TITLES = {name: model.title for name, model in MODELS.items()}
BY_PARTS = {model.parts: name for name, model in MODELS.items()}


def having(part: str) -> tuple[str, ...]:
    """The models that use a part."""
    return tuple(name for name, model in MODELS.items() if part in model.parts)


def lacking(part: str) -> tuple[str, ...]:
    """The models that do not."""
    return tuple(name for name in MODELS if name not in having(part))


def pairs(part: str) -> tuple[tuple[str, str], ...]:
    """Each (model, baseline) that differ in that part alone."""
    return tuple((name, BY_PARTS[MODELS[name].parts - {part}]) for name in having(part))
