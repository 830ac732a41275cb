check_PROGRAMS = tests/first-touch tests/onnx tests/ndmove-faulty
TESTS = $(unit_suites) tests/onnx tests/first-touch tests/cli.sh tests/install/install.sh tests/dlpack/headers.sh \
	tests/flags/flags.sh
EXTRA_DIST += tests/flags/flags.sh tests/flags/host.c tests/flags/device.cu \
	tests/cli.sh tests/tap.sh tests/install/install.sh tests/digest.txt \
	tests/dlpack/headers.sh tests/dlpack/client.c tests/topologies

LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
AM_LOG_DRIVER_FLAGS = --comments
AM_TESTS_ENVIRONMENT = export MAKE='$(MAKE)' CC='$(CC)' CFLAGS='$(CFLAGS)' bindir='$(bindir)' \
	libdir='$(libdir)' includedir='$(includedir)' hwloc='$(HWLOC_CHOICE)';

tests_first_touch_SOURCES = tests/first_touch.c
tests_first_touch_LDADD = libndmove.la

tests_onnx_SOURCES = tests/onnx.c
tests_onnx_LDADD = tools/libverify.la libndmove.la

tests_ndmove_faulty_SOURCES = tests/planted_fault.c
tests_ndmove_faulty_LDADD = $(ndmove_LDADD)
tests_ndmove_faulty_LDFLAGS = -Wl,--wrap=ndm_copy,--wrap=ndm_fill,--wrap=ndm_scatter_add

if HAVE_CHECK
unit_suites = tests/suite tests/late/suite
check_PROGRAMS += $(unit_suites)
unit_sources_for_any_backend = \
	tests/unit/runner.c \
	tests/unit/runner.h \
	tests/unit/spoil.h \
	tests/unit/suite.h \
	tests/unit/support.c \
	tests/unit/test_batches.c \
	tests/unit/test_memory.c \
	tests/unit/test_move_errors.c \
	tests/unit/test_moves.c \
	tests/unit/test_named_elements.c \
	tests/unit/test_scaled.c \
	tests/unit/test_scaled_errors.c \
	tests/unit/test_windows.c

tests_suite_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -DTOPOLOGIES='"$(abs_srcdir)/tests/topologies"'
tests_suite_LDADD = tools/libverify.la libndmove.la $(CHECK_LIBS) $(HWLOC_LIBS) $(CUDA_LIBS)
tests_suite_SOURCES = \
	backends/cpu/contention.c \
	src/machine/locality.c \
	src/machine/quota.c \
	src/machine/topology.c \
	$(unit_sources_for_any_backend) \
	tests/unit/index_trial.c \
	tests/unit/index_trial.h \
	tests/unit/main.c \
	tests/unit/stream_trial.c \
	tests/unit/stream_trial.h \
	tests/unit/stream_work.c \
	tests/unit/stream_work.h \
	tests/unit/test_casts.c \
	tests/unit/test_conformance.c \
	tests/unit/test_context.c \
	tests/unit/test_contract.c \
	tests/unit/test_cpu.c \
	tests/unit/test_cpu_index.c \
	tests/unit/test_cuda.c \
	tests/unit/test_dlpack.c \
	tests/unit/test_errors.c \
	tests/unit/test_free_order.c \
	tests/unit/test_index_layouts.c \
	tests/unit/test_inspection.c \
	tests/unit/test_large.c \
	tests/unit/test_lifetimes.c \
	tests/unit/test_overlap.c \
	tests/unit/test_packed_selects.c \
	tests/unit/test_packed_sums.c \
	tests/unit/test_recipes.c \
	tests/unit/test_reductions.c \
	tests/unit/test_scaled_execution.c \
	tests/unit/test_scatter_routes.c \
	tests/unit/test_sharing.c \
	tests/unit/test_streams.c \
	tests/unit/test_streams.h \
	tests/unit/test_streams_graphs.c \
	tests/unit/test_streams_memory.c \
	tests/unit/test_streams_order.c \
	tests/unit/test_streams_pageable.c \
	tests/unit/test_topology.c \
	tests/unit/test_views.c

# The late backend is not in the registry: it gets between the library's own objects.
tests_late_suite_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS)
tests_late_suite_LDFLAGS = -Wl,--wrap=ndmi_open_queue
tests_late_suite_LDADD = tools/libverify.la $(libndmove_la_OBJECTS) \
	$(libndmove_la_LIBADD) $(CHECK_LIBS)
tests_late_suite_DEPENDENCIES = tools/libverify.la libndmove.la
tests_late_suite_SOURCES = \
	$(unit_sources_for_any_backend) \
	tests/late/backend.c \
	tests/late/device.h \
	tests/late/late.h \
	tests/late/main.c \
	tests/late/memory.c \
	tests/late/staged.c \
	tests/late/stream.c \
	tests/late/suite.h \
	tests/late/test_capture.c \
	tests/late/test_cases.c \
	tests/late/test_move_traffic.c \
	tests/late/test_order.c \
	tests/late/test_resources.c \
	tests/late/test_scaled_traffic.c \
	tests/late/test_transfers.c \
	tests/late/work.c

check-large: tests/suite$(EXEEXT)
	tests/suite --large
else
check_DATA = missing-check
check-large: missing-check
missing-check:
	@echo "The tests need Check: install check (apt) or check-devel (dnf), and configure again." >&2
	@exit 1
endif

.PHONY: check-large missing-check

include tests/routes/Makefile.inc
include tests/faults/Makefile.inc
