EXTRA_DIST += tests/install/CMakeLists.txt tests/install/client.cc tests/install/fortran tests/install/static
AM_TESTS_ENVIRONMENT += export mandir='$(mandir)' docdir='$(docdir)' \
	library_objects='$(libndmove_la_OBJECTS) $(libndmove_la_DEPENDENCIES)';
