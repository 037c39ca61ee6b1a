import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

PAGE = Path(__file__).parents[4] / "docs" / "tables.md"


@pytest.mark.skipif(not shutil.which("curl"), reason="the page uses curl")
def test_the_pages_commands_lead_from_a_table_to_a_served_model(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    blocks = re.findall(r"```sh\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = subprocess.Popen(
        ["bash", "-ec", "".join(blocks).replace("5001", port)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        start_new_session=True,
    )
    try:
        assert shell.wait(timeout=600) == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)  # the server

    predictions = pd.read_csv(tmp_path / "predictions.csv")
    chances = [f"probability_{label}" for label in ("healthy", "mild", "severe")]
    assert list(predictions) == ["prediction", *chances]
    assert len(predictions) == 10 and predictions["prediction"].nunique() > 1
    served = json.loads((tmp_path / "served.json").read_text())
    assert served["predictions"] == predictions["prediction"].tolist()
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["models"]["m2pisvm"]["cv_error"] < 0.45  # guessing errs on two rows in three
