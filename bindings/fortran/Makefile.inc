# The source is always installed, for other compilers.
fortransourcedir = $(pkgdatadir)/fortran
fortransource_DATA = \
	bindings/fortran/c_interfaces.inc \
	bindings/fortran/comparisons.inc \
	bindings/fortran/constants.inc \
	bindings/fortran/contexts.inc \
	bindings/fortran/copies.inc \
	bindings/fortran/descriptor.c \
	bindings/fortran/errors.inc \
	bindings/fortran/indexed.inc \
	bindings/fortran/memory.inc \
	bindings/fortran/moves.inc \
	bindings/fortran/ndmove.f90 \
	bindings/fortran/operands.inc \
	bindings/fortran/queries.inc \
	bindings/fortran/scaled.inc \
	bindings/fortran/views.inc

EXTRA_DIST += examples/fortran/assembly.f90
TESTS += bindings/fortran/tests/interface.sh
AM_TESTS_ENVIRONMENT += export FC='$(FC)' FORTRAN_BINDING_H='$(FORTRAN_BINDING_H)';

# The rules are written out, since Libtool knows few Fortran compilers. Each compiler runs in a folder
# of its own under fortran/, because they have no common option for where .mod files go.
if HAVE_FORTRAN
fortranlibdir = $(libdir)
fortranlib_DATA = fortran/libndmove_fortran.a
fortranmoduledir = $(pkglibdir)/fortran
fortranmodule_DATA = fortran/ndmove.mod
pkgconfig_DATA += fortran/ndmove-fortran.pc

# gfortran leaves an unchanged .mod with its old date.
fortran/ndmove.mod: $(fortransource_DATA)
	@$(MKDIR_P) fortran
	$(AM_V_GEN)cd fortran && $(FC) $(FCFLAGS) -fPIC -c $(abs_srcdir)/bindings/fortran/ndmove.f90 && touch ndmove.mod

fortran/libndmove_fortran.a: fortran/ndmove.mod
	$(AM_V_GEN)$(CC) -DNDM_FORTRAN_BINDING_H='"$(FORTRAN_BINDING_H)"' $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) -fPIC \
		-c $(srcdir)/bindings/fortran/descriptor.c -o fortran/descriptor.o
	$(AM_V_at)rm -f $@ && $(AR) crs $@ fortran/ndmove.o fortran/descriptor.o

fortran_libraries = fortran/libndmove_fortran.a libndmove.la
link_fortran = $(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(FC) $(FCFLAGS) $(LDFLAGS)

# Only `make check` links Fortran programs, so that a compiler without OpenMP cannot stop an install.
check_SCRIPTS = fortran/assembly $(fortran_suites)

fortran/assembly: examples/fortran/assembly.f90 $(fortran_libraries)
	$(AM_V_GEN)cd fortran && $(FC) $(FCFLAGS) -c $(abs_srcdir)/examples/fortran/assembly.f90
	$(AM_V_at)$(link_fortran) $@.o $(fortran_libraries) -o $@

# What a compiler copies, and what it assumes of a call, depends on the optimisation.
fortran_suites = fortran/O0/suite fortran/O2/suite
TESTS += $(fortran_suites)

# A module comes before its users.
fortran_test_sources = \
	bindings/fortran/tests/support.f90 \
	bindings/fortran/tests/test_arguments.f90 \
	bindings/fortran/tests/test_errors.f90 \
	bindings/fortran/tests/test_loops.f90 \
	bindings/fortran/tests/test_views.f90 \
	bindings/fortran/tests/main.f90

$(fortran_suites): $(fortran_test_sources) $(fortran_libraries)
	@$(MKDIR_P) $(@D)
	$(AM_V_GEN)folder=$(@D) && cd $$folder && for source in $(fortran_test_sources); do \
		$(FC) $(FCFLAGS) -$${folder#*/} -I.. -c $(abs_srcdir)/$$source || exit; done
	$(AM_V_at)$(link_fortran) $(@D)/*.o $(fortran_libraries) -o $@

# configure wrote the .pc file there.
clean-local:
	rm -rf fortran/O? fortran/.libs fortran/assembly fortran/*.a fortran/*.mod fortran/*.o
endif
