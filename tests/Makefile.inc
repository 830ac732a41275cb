# The conformance suite is part of the ndmove command too.
noinst_LTLIBRARIES += tests/conformance/libconformance.la
tests_conformance_libconformance_la_SOURCES = \
	tests/conformance/any_order.c \
	tests/conformance/any_order.h \
	tests/conformance/box.h \
	tests/conformance/case.h \
	tests/conformance/compose.c \
	tests/conformance/compose.h \
	tests/conformance/compose_batch.c \
	tests/conformance/compose_window.c \
	tests/conformance/draw.h \
	tests/conformance/draw_layout.c \
	tests/conformance/draw_terms.c \
	tests/conformance/draw_values.c \
	tests/conformance/effort.c \
	tests/conformance/effort.h \
	tests/conformance/explain.c \
	tests/conformance/generate.c \
	tests/conformance/kinds.c \
	tests/conformance/kinds.h \
	tests/conformance/operation.c \
	tests/conformance/operation.h \
	tests/conformance/oracle.c \
	tests/conformance/oracle.h \
	tests/conformance/oracle_cast.c \
	tests/conformance/oracle_fold.c \
	tests/conformance/random.h \
	tests/conformance/run.c \
	tests/conformance/run.h \
	tests/conformance/shapes_aimed.c \
	tests/conformance/shapes_general.c

check_PROGRAMS = tests/first-touch tests/onnx tests/tile-plans tests/ndmove-faulty
TESTS = tests/suite tests/late/suite tests/onnx tests/tile-plans tests/first-touch tests/cli.sh tests/install/install.sh tests/dlpack/headers.sh \
	tests/flags/flags.sh
EXTRA_DIST += tests/flags/flags.sh tests/flags/host.c tests/flags/device.cu \
	tests/cli.sh tests/tap.sh tests/install/install.sh tests/conformance/digest.txt \
	tests/dlpack/headers.sh tests/dlpack/client.c tests/topologies

LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
AM_LOG_DRIVER_FLAGS = --comments
AM_TESTS_ENVIRONMENT = export MAKE='$(MAKE)' CC='$(CC)' CFLAGS='$(CFLAGS)' bindir='$(bindir)' \
	libdir='$(libdir)' includedir='$(includedir)' hwloc='$(HWLOC_CHOICE)';

tests_first_touch_SOURCES = tests/first_touch.c
tests_first_touch_LDADD = libndmove.la

tests_onnx_SOURCES = tests/onnx.c
tests_onnx_LDADD = tests/conformance/libconformance.la libndmove.la

tests_ndmove_faulty_SOURCES = tests/planted_fault.c
tests_ndmove_faulty_LDADD = $(ndmove_LDADD)
tests_ndmove_faulty_LDFLAGS = -Wl,--wrap=ndm_copy,--wrap=ndm_fill,--wrap=ndm_scatter_add

if HAVE_CHECK
check_PROGRAMS += tests/suite tests/late/suite
unit_sources_for_any_backend = \
	tests/unit/runner.c \
	tests/unit/runner.h \
	tests/unit/suite.h \
	tests/unit/support.c \
	tests/unit/test_batches.c \
	tests/unit/test_memory.c \
	tests/unit/test_named_elements.c \
	tests/unit/test_windows.c

tests_suite_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -DTOPOLOGIES='"$(abs_srcdir)/tests/topologies"'
tests_suite_LDADD = tests/conformance/libconformance.la libndmove.la $(CHECK_LIBS) $(HWLOC_LIBS) $(CUDA_LIBS)
tests_suite_SOURCES = \
	src/locality.c \
	src/quota.c \
	src/topology.c \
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
	tests/unit/test_cuda.c \
	tests/unit/test_dlpack.c \
	tests/unit/test_errors.c \
	tests/unit/test_free_order.c \
	tests/unit/test_index_layouts.c \
	tests/unit/test_large.c \
	tests/unit/test_lifetimes.c \
	tests/unit/test_overlap.c \
	tests/unit/test_packed_selects.c \
	tests/unit/test_packed_sums.c \
	tests/unit/test_reductions.c \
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
tests_late_suite_LDADD = tests/conformance/libconformance.la $(libndmove_la_OBJECTS) \
	$(libndmove_la_LIBADD) $(CHECK_LIBS)
tests_late_suite_DEPENDENCIES = tests/conformance/libconformance.la libndmove.la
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
	tests/late/test_order.c \
	tests/late/test_resources.c \
	tests/late/test_transfers.c \
	tests/late/work.c
else
tests/suite$(EXEEXT) tests/late/suite$(EXEEXT):
	@echo "The tests need Check: install check (apt) or check-devel (dnf), and configure again." >&2
	@exit 1
endif

.PHONY: check-large
check-large: tests/suite$(EXEEXT)
	tests/suite --large

# The planner is not exported, so this test compiles it again.
tests_tile_plans_CPPFLAGS = $(AM_CPPFLAGS)
tests_tile_plans_SOURCES = tests/tile_plans.c tests/plans.h \
	tests/conformance/draw_layout.c tests/conformance/oracle_cast.c \
	backends/cuda/grid.c backends/cuda/tile_banks.c backends/cuda/tile_cost.c \
	backends/cuda/tile_layout.c backends/cuda/tile_plan.c \
	src/dtype.c src/error.c src/layout.c src/operand.c src/plan_copy.c

# These planners need the toolkit's headers, but no GPU.
if HAVE_CUDA
check_PROGRAMS += tests/panel-plans tests/strip-plans
TESTS += tests/panel-plans tests/strip-plans
tests_panel_plans_SOURCES = tests/panel_plans.c tests/plans.h
tests_panel_plans_LDADD = $(fault_objects)
tests_panel_plans_DEPENDENCIES = $(fault_dependencies)
tests_strip_plans_SOURCES = tests/strip_plans.c tests/plans.h
tests_strip_plans_LDADD = $(fault_objects)
tests_strip_plans_DEPENDENCIES = $(fault_dependencies)
endif

include tests/faults/Makefile.inc
