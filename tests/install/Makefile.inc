EXTRA_DIST += tests/install/CMakeLists.txt tests/install/client.cc
AM_TESTS_ENVIRONMENT += export mandir='$(mandir)';
