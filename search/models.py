"""The paper's four models, and which parts each has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variant:
    """A model, in its title and in plain words, and which of "tasks" and "privileged" it uses."""

    title: str
    about: str
    parts: frozenset[str] = frozenset()


MODELS = {  # the simplest first
    "msvm": Variant("MSVM", "plain"),
    "mpisvm": Variant("MPiSVM", "with privileged features", frozenset({"privileged"})),
    "m2svm": Variant("M²SVM", "with tasks", frozenset({"tasks"})),
    "m2pisvm": Variant(
        "M²PiSVM", "with tasks and privileged features", frozenset({"tasks", "privileged"})
    ),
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
