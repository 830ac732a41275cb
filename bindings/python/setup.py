"""Builds the extension against the installed ndmove, which pkg-config finds."""

import os
import shlex
import subprocess
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Free-threaded Python has no limited API, so its wheel serves that one version.
LIMITED_API = not sysconfig.get_config_var("Py_GIL_DISABLED")


def pkg_config(question: str) -> list[str]:
    command = [os.environ.get("PKG_CONFIG", "pkg-config"), question, "ndmove"]
    try:
        answer = subprocess.run(command, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError):
        raise SystemExit(
            "pkg-config cannot find ndmove. Install the C library first (./configure && make "
            "install), and add PREFIX/lib/pkgconfig to PKG_CONFIG_PATH."
        ) from None
    return shlex.split(answer.stdout)


class BuildWithLauncher(build_ext):
    """Points `python -m ndmove` at the command that was installed with the library."""

    def run(self) -> None:
        super().run()
        folder = shlex.quote(pkg_config("--variable=exec_prefix")[0] + "/bin")
        launcher = Path(self.get_ext_fullpath("ndmove._ndmove")).parent / "_native" / "ndmove"
        launcher.parent.mkdir(exist_ok=True)
        launcher.write_text(f'#!/bin/sh\nPATH={folder}:$PATH exec ndmove "$@"\n')
        launcher.chmod(0o755)


setup(
    version=pkg_config("--modversion")[0],
    cmdclass={"build_ext": BuildWithLauncher},
    ext_modules=[
        Extension(
            "ndmove._ndmove",
            sources=sorted(map(str, Path("src").glob("*.c"))),
            depends=sorted(map(str, Path("src").glob("*.h"))),
            py_limited_api=LIMITED_API,
            extra_compile_args=["-std=c11", "-fvisibility=hidden", *pkg_config("--cflags")],
            extra_link_args=pkg_config("--libs"),
            # So that the module loads without LD_LIBRARY_PATH.
            runtime_library_dirs=pkg_config("--variable=libdir"),
        )
    ],
    # A build left in this folder may be against another installation.
    options={
        "bdist_wheel": {"py_limited_api": "cp310" if LIMITED_API else ""},
        "build_ext": {"force": "1"},
    },
)
