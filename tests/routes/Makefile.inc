# These follow plans and routes with addresses in place of data, so they need no GPU and no toolkit.
route_tests = tests/routes/cards tests/routes/copy-tiles tests/routes/gather-tiles tests/routes/packing
check_PROGRAMS += $(route_tests)
TESTS += $(route_tests)

route_objects = $(fault_objects)
route_dependencies = $(fault_dependencies)
if !HAVE_CUDA
check_LTLIBRARIES = tests/routes/libselect.la
tests_routes_libselect_la_SOURCES = $(select_sources)
route_objects += tests/routes/libselect.la
route_dependencies += tests/routes/libselect.la
endif

tests_routes_cards_SOURCES = tests/routes/cards.c tests/routes/moves.h tests/routes/plans.h tests/routes/scaled.h
tests_routes_cards_LDADD = $(route_objects)
tests_routes_cards_DEPENDENCIES = $(route_dependencies)

tests_routes_copy_tiles_SOURCES = tests/routes/copy_tiles.c tests/routes/plans.h
tests_routes_copy_tiles_LDADD = $(route_objects)
tests_routes_copy_tiles_DEPENDENCIES = $(route_dependencies)

tests_routes_gather_tiles_SOURCES = tests/routes/gather_tiles.c tests/routes/plans.h
tests_routes_gather_tiles_LDADD = $(route_objects)
tests_routes_gather_tiles_DEPENDENCIES = $(route_dependencies)

tests_routes_packing_SOURCES = tests/routes/packing.c tests/routes/plans.h
tests_routes_packing_LDADD = $(route_objects)
tests_routes_packing_DEPENDENCIES = $(route_dependencies)
