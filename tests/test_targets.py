"""The instruction set is fixed when levan loads, so each of the others gets a process of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from levan import _core

KERNEL_TESTS = ["dpm/test_kernels.py", "dpm/test_byte_kernels.py", "dpm/test_golden.py", "svm/test_solver.py"]
KERNEL_TESTS += ["svm/test_estimators.py::test_kernel_objective_matches_liblinear", "codebook/test_kernels.py"]
KERNEL_TESTS += ["dpm/test_window_kernels.py"]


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


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_supported_targets_are_those_that_linux_reports():
    flags = set(re.findall(r"\w+", Path("/proc/cpuinfo").read_text()))
    avx512 = {"avx2", "fma", "avx512f", "avx512cd", "avx512dq", "avx512bw", "avx512vl"}
    needs = {"baseline": set(), "avx2": {"avx2", "fma"}, "avx512": avx512, "vnni": {*avx512, "avx512_vnni"}}
    assert _core.supported_targets() == [target for target, needed in needs.items() if needed <= flags]


def test_an_unknown_target_is_named():
    run = run_python("mmx", "-c", "import levan, numpy; levan.hog(numpy.zeros((40, 40), 'u1'))")
    assert "LEVAN_SIMD is 'mmx'" in run.stderr


if __name__ == "__main__":  # the same tests in this process, for an emulator
    sys.exit(pytest.main([*(str(Path(__file__).parent / name) for name in KERNEL_TESTS), *sys.argv[1:]]))
