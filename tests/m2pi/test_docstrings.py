import pydoc
import re

import pandas as pd
import pytest

from m2pi import M2SVM, MSVM, M2PiSVM, MPiSVM

MODELS = pytest.mark.parametrize("model", [MSVM, M2SVM, MPiSVM, M2PiSVM])


def section(model, heading):
    """The entries that `help` shows under a heading, each with some text: their types, by name."""
    page = re.sub(r"(?m)^ \| {0,2}", "", pydoc.plain(pydoc.render_doc(model)))
    body = page.split(f"\n{heading}\n----------\n")[1].split("\n\n")[0]
    return dict(re.findall(r"(?m)^(\w+) : (.+)\n    \S", body))


@MODELS
def test_help_lists_every_parameter_with_its_default(model):
    listed = {
        name: kind.split(", default ")[1] for name, kind in section(model, "Parameters").items()
    }
    assert listed == {name: repr(value) for name, value in model().get_params().items()}


@MODELS
def test_help_lists_every_fitted_attribute(model):
    table = pd.DataFrame({"a": [0.0, 1.0, 2.0, 3.0]})
    privileged = {"X_star": table} if model in (MPiSVM, M2PiSVM) else {}
    fitted = model(solver="smo").fit(table, [0, 0, 1, 1], **privileged)
    assert set(section(model, "Attributes")) == {name for name in vars(fitted) if name[-1] == "_"}
