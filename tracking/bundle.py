"""The code that travels with a saved model, so that it runs where m2pi is not installed."""

import hashlib
import re
from pathlib import Path

ENTRY = "tracking.pyfunc"
_OWN_IMPORT = re.compile(r"^( *from )((?:m2pi|tracking)(?:\.\w+)+)(?= import )", re.MULTILINE)


def write_bundle(parent: Path) -> Path:
    """Copy `ENTRY` and the modules that it imports into one package under `parent`.

    MLflow puts that package first on `sys.path`. It is named after its content, so that it hides
    neither an installed m2pi, nor a user's own `tracking`, nor the code of another model.
    """
    root = Path(__file__).parents[1]
    sources: dict[str, str] = {}
    pending = [ENTRY]
    while pending:
        file = pending.pop().replace(".", "/") + ".py"
        if file not in sources:
            source = (root / file).read_text(encoding="utf-8")
            pending += [match[2] for match in _OWN_IMPORT.finditer(source)]
            sources[file] = _OWN_IMPORT.sub(rf"\1{'.' * (file.count('/') + 1)}\2", source)

    digest = hashlib.sha256("".join(sources.values()).encode()).hexdigest()
    package = parent / f"m2pi_model_{digest[:12]}"
    sources |= {str(up / "__init__.py"): "" for file in sources for up in Path(file).parents}
    for file, source in sources.items():
        (package / file).parent.mkdir(parents=True, exist_ok=True)
        (package / file).write_text(source, encoding="utf-8")
    return package
