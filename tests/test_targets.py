"""The instruction set is fixed when levan loads, so each of the others gets a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from levan import _core

KERNEL_TESTS = ["dpm/test_kernels.py", "dpm/test_golden.py", "svm/test_solver.py"]


def run_python(target, *arguments):
    command, environment = [sys.executable, *arguments], os.environ | {"LEVAN_SIMD": target}
    return subprocess.run(command, env=environment, cwd=Path(__file__).parent, capture_output=True, text=True)


@pytest.mark.parametrize("target", ["baseline", "avx2", "avx512", "vnni"])
def test_kernels_on(target):
    if target not in _core.supported_targets():
        pytest.skip(f"this processor does not run {target}")
    assert run_python(target, "-c", "from levan import _core; print(_core.active_target())").stdout.strip() == target
    if target != _core.active_target():
        run = run_python(target, "-m", "pytest", "-q", "-p", "no:cacheprovider", *KERNEL_TESTS)
        assert run.returncode == 0, run.stdout


def test_an_unknown_target_is_named():
    run = run_python("mmx", "-c", "import levan, numpy; levan.hog(numpy.zeros((40, 40), 'u1'))")
    assert "LEVAN_SIMD is 'mmx'" in run.stderr
