# The conformance suite is a library, since the tests use it too.
noinst_LTLIBRARIES += tools/libverify.la
tools_libverify_la_SOURCES = \
	tools/verify/effort.c \
	tools/verify/effort.h \
	tools/verify/explain.c \
	tools/verify/inspections.c \
	tools/verify/generator/compose.c \
	tools/verify/generator/compose.h \
	tools/verify/generator/compose_batch.c \
	tools/verify/generator/compose_dot.c \
	tools/verify/generator/compose_move.c \
	tools/verify/generator/compose_scaled.c \
	tools/verify/generator/compose_window.c \
	tools/verify/generator/draw.h \
	tools/verify/generator/draw_layout.c \
	tools/verify/generator/draw_scaled.c \
	tools/verify/generator/draw_terms.c \
	tools/verify/generator/draw_values.c \
	tools/verify/generator/generate.c \
	tools/verify/generator/kinds.c \
	tools/verify/generator/kinds.h \
	tools/verify/generator/shapes_aimed.c \
	tools/verify/generator/shapes_blocked.c \
	tools/verify/generator/shapes_general.c \
	tools/verify/oracle/any_order.c \
	tools/verify/oracle/any_order.h \
	tools/verify/oracle/blocks.h \
	tools/verify/oracle/box.h \
	tools/verify/oracle/case.h \
	tools/verify/oracle/cast.c \
	tools/verify/oracle/compare.c \
	tools/verify/oracle/dot.c \
	tools/verify/oracle/index_value.h \
	tools/verify/oracle/move.c \
	tools/verify/oracle/operation.c \
	tools/verify/oracle/operation.h \
	tools/verify/oracle/oracle.c \
	tools/verify/oracle/oracle.h \
	tools/verify/oracle/random.h \
	tools/verify/oracle/reduce.c \
	tools/verify/oracle/scaled.c \
	tools/verify/oracle/scaled.h \
	tools/verify/run.c \
	tools/verify/run.h

# So is the whole command, so that the tests can link it again with a fault planted.
noinst_LTLIBRARIES += tools/libcli.la
tools_libcli_la_LIBADD = tools/libverify.la $(CUDA_LIBS) -lm
tools_libcli_la_SOURCES = \
	tools/bench/bench.h \
	tools/bench/busy.c \
	tools/bench/cases.c \
	tools/bench/check.c \
	tools/bench/check_writes.c \
	tools/bench/cliffs.c \
	tools/bench/cpu_cases.c \
	tools/bench/floor.c \
	tools/bench/fused.c \
	tools/bench/fused_cases.c \
	tools/bench/gpu.h \
	tools/bench/halos.c \
	tools/bench/index_cases.c \
	tools/bench/index_sweep.c \
	tools/bench/inspections.c \
	tools/bench/ladders.c \
	tools/bench/measure.c \
	tools/bench/memory.c \
	tools/bench/mixed_sweep.c \
	tools/bench/operands.c \
	tools/bench/pattern.c \
	tools/bench/prepare.c \
	tools/bench/replay.c \
	tools/bench/scaled.c \
	tools/bench/scaled_cases.c \
	tools/bench/serial_loops.c \
	tools/bench/shapes.c \
	tools/bench/shapes.h \
	tools/bench/windows.c \
	tools/cli/bench.c \
	tools/cli/cli.h \
	tools/cli/info.c \
	tools/cli/main.c \
	tools/cli/verify.c

if HAVE_CUDA
tools_libcli_la_SOURCES += tools/bench/gpu.cu
tools/bench/gpu.lo: tools/bench/gpu.h
else
tools_libcli_la_SOURCES += tools/bench/no_gpu.c
endif

ndmove_SOURCES =
ndmove_LDADD = tools/libcli.la libndmove.la
