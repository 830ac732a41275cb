"""On free-threaded Python, the module never runs without the GIL."""

import subprocess
import sys
import sysconfig

import pytest

pytestmark = pytest.mark.skipif(
    not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python is not free-threaded"
)


def import_with(*options):
    program = "import ndmove, sys; print(sys._is_gil_enabled())"
    return subprocess.run([sys.executable, *options, "-c", program], capture_output=True, text=True)


def test_the_import_turns_the_gil_on():
    assert import_with().stdout == "True\n"


def test_the_import_fails_if_the_gil_is_forbidden():
    assert "ImportError: ndmove needs the GIL" in import_with("-X", "gil=0").stderr
