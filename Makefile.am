# One non-recursive make. Each folder's part is in its Makefile.inc.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir) $(HWLOC_CFLAGS) $(CUDA_CFLAGS)
AM_CFLAGS = -std=c11 -fvisibility=hidden $(OPENMP_CFLAGS) $(WARNING_CFLAGS)

# These follow the user's flags, and so cancel any that would change a result. Kernels run with traps
# masked: saying so changes no result, and lets casts with branches be vectors.
EXACT_CFLAGS = -fno-fast-math -ffp-contract=off -fno-trapping-math
EXACT_NVCCFLAGS = --fmad=false --ftz=false --prec-div=true --prec-sqrt=true
@NDM_EXACT_RULES@

lib_LTLIBRARIES = libndmove.la
# The prefix is linked into the library and its programs, and another configure may change it.
EXTRA_libndmove_la_DEPENDENCIES = Makefile
libndmove_la_SOURCES =
libndmove_la_LIBADD = $(HWLOC_LIBS) $(CUDA_LIBS)
# The library stays loaded after dlclose, since OpenMP's idle threads and CUDA still run code of it.
libndmove_la_LDFLAGS = -version-info $(NDM_LIBRARY_VERSION) -no-undefined -export-symbols-regex '^ndm_' \
	-Wl,-z,nodelete $(AM_LDFLAGS)

pkginclude_HEADERS = include/ndmove/dlpack.h include/ndmove/ndmove.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = ndmove.pc

bin_PROGRAMS = ndmove
dist_man_MANS = man/ndmove.1
noinst_PROGRAMS =
noinst_LTLIBRARIES =
EXTRA_DIST = README.md CHANGELOG.md CONTRIBUTING.md bootstrap quickstart docs bindings mypy.ini ruff.toml \
	MANIFEST.in make-wheel pyproject.toml setup.py \
	bench/host_time.py bench/peers.py bench/programs.py bench/sidebyside bench/tests
CLEANFILES =

include cmake/Makefile.inc
include src/Makefile.inc
include backends/Makefile.inc
include kernels/Makefile.inc
include tools/Makefile.inc
include examples/Makefile.inc
include tests/Makefile.inc
include tests/install/Makefile.inc
include abi/Makefile.inc
include bindings/fortran/Makefile.inc
include docs/Makefile.inc

# Whole folders are distributed, and Python leaves its builds and caches in them.
dist-hook:
	chmod -R u+w $(distdir)
	cd $(distdir)/bindings/python && rm -rf build ndmove/_native ndmove/*.so
	find $(distdir) \( -name __pycache__ -o -name '.*_cache' -o -name '*.egg-info' \) -prune -exec rm -rf {} +
