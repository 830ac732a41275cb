"""`python -m ndmove` is the ndmove command, however the module was installed."""

import os
import subprocess
import sys

import ndmove


def command(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, "-m", "ndmove", *arguments],
        env={**os.environ, "PATH": ""},
        capture_output=True,
        text=True,
    )


def test_it_has_the_version_of_the_module() -> None:
    assert command("--version").stdout == f"ndmove {ndmove.__version__}\n"


def test_info_lists_the_backends() -> None:
    done = command("info")
    assert done.returncode == 0, done.stderr
    assert "cpu" in done.stdout
    assert "cuda" in done.stdout


def test_verify_passes() -> None:
    done = command("verify", "--backend", "cpu", "--cases", "20")
    assert done.returncode == 0, done.stdout + done.stderr


def test_bad_usage_keeps_its_message_and_status() -> None:
    done = command("no such")
    assert done.returncode == 2
    assert "unknown command 'no such'" in done.stderr
