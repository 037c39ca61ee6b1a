import os
import shutil
import subprocess
import sys
from pathlib import Path

import m2pi

FIT = """
import os, m2pi
assert m2pi.__file__.startswith(os.getcwd())
X = [[0.0], [1.0], [5.0], [6.0]]
print(*m2pi.MSVM(solver="smo").fit(X, list("aabb")).predict(X))
"""


def test_a_model_is_fitted_where_numba_has_no_folder_to_cache_in(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(m2pi.__file__).parent, tmp_path / "m2pi", ignore=ignore)
    (copy / "__pycache__").touch()  # files, in which not even root can make a folder
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    env = os.environ | nowhere | {"NUMBA_OPT": "0"}
    assert (
        subprocess.check_output([sys.executable, "-c", FIT], cwd=tmp_path, env=env) == b"a a b b\n"
    )


def test_compiled_code_is_cached_where_it_can_be():
    from m2pi.solvers.jit import njit

    assert njit()(lambda: 1).stats.cache_path
