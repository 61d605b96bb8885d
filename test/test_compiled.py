"""Compiled code runs in installations where numba alone would fail."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import ros_ppo

KERNELS = """
from ros_ppo.compiled import compiled, inlined

@inlined
def ratio(a, b):
    return a / b

@compiled
def scaled(a, b):
    return {factor} * ratio(a, b)
"""


@pytest.fixture
def run(tmp_path):
    """Call the kernel in a new process. Return its two results, its cache hits, and the log."""

    def run(factor=2, before="", after="", **variables):
        file, source = tmp_path / "kernels.py", KERNELS.format(factor=factor)
        if not file.exists() or file.read_text() != source:  # Older numba goes by the file's time.
            file.write_text(source)
        code = (
            f"{before}\nfrom kernels import scaled\n"
            f"print(scaled(3.0, 1.0), scaled(1.0, 0.0), len(scaled.stats.cache_hits))\n{after}"
        )
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
        environment |= {"PYTHONPATH": str(Path(ros_ppo.__file__).parents[1]), **variables}
        command = [sys.executable, "-B", "-c", code]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().split(), done.stderr.decode()

    return run


def test_it_is_cached_beside_an_old_coverage_which_stays_importable(run, tmp_path):
    (tmp_path / "coverage.py").write_text("__version__ = '6.2'")
    version = "import coverage; print(coverage.__version__)"
    assert run(after=version) == (["6.0", "inf", "0", "6.2"], "")
    assert run(before=version, after=version) == (["6.2", "6.0", "inf", "1", "6.2"], "")


def test_it_runs_with_no_folder_to_write_to(run, tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # A file in the folder's place stops root too, which permissions do not.
    printed, log = run(HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert printed == ["6.0", "inf", "0"]
    assert log.count("NUMBA_CACHE_DIR") == 1


def test_a_full_disk_neither_stops_it_nor_brings_back_older_code(run):
    run()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))"
    printed, log = run(factor=10, before=limit)
    assert printed[0] == "30.0" and "NUMBA_CACHE_DIR" in log
    assert run(factor=10)[0][0] == "30.0"
