"""Builds the C library and its command with Autotools, and packs them with the Python module.

NDM_CONFIGURE_FLAGS holds options for configure, such as --with-cuda-arch=90 or --without-cuda.
"""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, which may hold another libndmove.
RPATH = "-Wl,--disable-new-dtags,-rpath,"
# Free-threaded Python has no limited API, so its wheel serves that one version.
LIMITED_API = not sysconfig.get_config_var("Py_GIL_DISABLED")


def version() -> str:
    header = Path("include/ndmove/ndmove.h").read_text()
    return ".".join(re.findall(r"^#define NDM_VERSION_[A-Z]+ (\d+)$", header, re.MULTILINE))


def require_tools(options: list[str]) -> None:
    """Checks for what bootstrap and configure do not name themselves."""
    given = [option[3:] for option in options if option.startswith("CC=")]
    compiler = (given[-1] if given else os.environ.get("CC") or "gcc").split()[0]
    headers = Path(sysconfig.get_path("include"), "Python.h")
    needs = [
        (shutil.which(compiler), compiler, "build-essential (apt) or gcc (dnf)"),
        (shutil.which("make"), "make", "make"),
        (headers.exists(), "Python.h", "python3-dev (apt) or python3-devel (dnf)"),
    ]
    if missing := [
        f"ndmove: {what} is missing. Install {how}." for ok, what, how in needs if not ok
    ]:
        raise SystemExit("\n".join(missing))


def run(*command: str, folder: Path) -> None:
    if subprocess.run(command, cwd=folder).returncode != 0:
        raise SystemExit(
            f"ndmove: {command[0]} failed, for the reason above. "
            "To give configure options through pip, set NDM_CONFIGURE_FLAGS."
        )


def configure(tree: Path) -> str:
    """Returns a wheel's build tag that says which backends will be built."""
    options = shlex.split(os.environ.get("NDM_CONFIGURE_FLAGS", ""))
    require_tools(options)
    if not (tree / "configure").exists():
        run("./bootstrap", folder=tree)
    # pip hides configure's summary, so an nvcc that does not work has to be an error.
    cuda = ["--with-cuda"] if shutil.which("nvcc") else []
    # Libtool records no run path for a system folder. The files only go there under DESTDIR.
    folders = ["--bindir=/usr/lib", "--libdir=/usr/lib"]
    run("./configure", "--without-fortran", "--without-mpi", *cuda, *options, *folders, folder=tree)
    has_cuda = "#define HAVE_CUDA 1" in (tree / "config.h").read_text()
    return "1_with_cuda" if has_cuda else "0_cpu_only"


def make(tree: Path) -> Path:
    """Returns the folder that holds the library and the command."""
    # Jobs that the user's MAKEFLAGS ask for come later, and win.
    os.environ["MAKEFLAGS"] = f"-j{len(os.sched_getaffinity(0))} {os.environ.get('MAKEFLAGS', '')}"
    goals = ["install-libLTLIBRARIES", "install-binPROGRAMS"]
    settings = [f"DESTDIR={tree}/stage", "INSTALL_STRIP_FLAG=-s", rf"AM_LDFLAGS={RPATH}\$$ORIGIN"]
    run("make", *goals, *settings, folder=tree)
    return tree / "stage/usr/lib"


class BuildWithLibrary(build_ext):
    def run(self) -> None:
        # A copy leaves the user's tree as it is, even if that has been configured in place.
        tree = Path(self.build_temp, "tree").resolve()
        self.run_command("egg_info")
        names = self.distribution.get_command_obj("egg_info").filelist.files
        for name in (name for name in names if ".egg-info/" not in name):
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(name, tree / name)

        # pip prints the wheel's name. It would refuse a version like 0.2.0+cpu from an sdist.
        self.distribution.get_command_obj("bdist_wheel").build_number = configure(tree)
        built = make(tree)

        native = Path(self.get_ext_fullpath("ndmove._ndmove")).parent / "_native"
        native.mkdir(parents=True, exist_ok=True)
        for name in "libndmove.so.0", "ndmove":
            shutil.copy(built / name, native)
        self.link_objects = [str(built / "libndmove.so.0")]
        super().run()


# ./build belongs to quickstart, and files left from an earlier build would get into the wheel.
with TemporaryDirectory(prefix="ndmove-") as scratch:
    setup(
        version=version(),
        cmdclass={"build_ext": BuildWithLibrary},
        ext_modules=[
            Extension(
                "ndmove._ndmove",
                sources=sorted(map(str, Path("bindings/python/src").glob("*.c"))),
                include_dirs=["include"],
                py_limited_api=LIMITED_API,
                extra_compile_args=["-std=c11", "-fvisibility=hidden"],
                extra_link_args=[f"{RPATH}$ORIGIN/_native"],
            )
        ],
        options={
            "bdist_wheel": {"py_limited_api": "cp310" if LIMITED_API else ""},
            "build": {"build_base": scratch},
        },
    )
