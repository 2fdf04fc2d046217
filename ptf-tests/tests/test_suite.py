import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).parents[1] / "run.py"
MODULES = sorted(path.stem for path in RUN.with_name("cases").glob("*.py"))


@pytest.mark.parametrize("module", MODULES)
def test_ptf_cases_pass_on_the_embedded_switch(module):
    if not shutil.which("unshare") or subprocess.call(
        ["unshare", "--map-root-user", "--net", "true"]
    ):
        pytest.skip("needs a network namespace: run as root")
    ptf = subprocess.run(
        [sys.executable, RUN, "embedded", module], capture_output=True, text=True, timeout=600
    )
    assert ptf.returncode == 0, ptf.stdout + ptf.stderr
    assert "... ok" in ptf.stderr
    assert "skipped" not in ptf.stderr
