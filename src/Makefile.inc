libndmove_la_SOURCES += \
	src/arith.h \
	src/backend.h \
	src/batch.c \
	src/call.c \
	src/call.h \
	src/context.c \
	src/context.h \
	src/copy.c \
	src/digits.h \
	src/dispatch.c \
	src/dispatch.h \
	src/dlpack.c \
	src/dlpack_abi.h \
	src/dtype.c \
	src/dtype.h \
	src/error.c \
	src/error.h \
	src/event.c \
	src/exact.h \
	src/index.c \
	src/index.h \
	src/index_host_table.c \
	src/index_rule.h \
	src/layout.c \
	src/layout.h \
	src/locality.c \
	src/locality.h \
	src/memory.c \
	src/memory.h \
	src/neighbours.c \
	src/neighbours.h \
	src/operand.c \
	src/operand.h \
	src/overlap.c \
	src/overlap.h \
	src/pinned.c \
	src/plan.h \
	src/plan_copy.c \
	src/plan_index.c \
	src/quota.c \
	src/quota.h \
	src/registry.c \
	src/stage.c \
	src/stage.h \
	src/tensor.c \
	src/tensor.h \
	src/tensor_new.c \
	src/topology.c \
	src/topology.h \
	src/transfer.c \
	src/transfer.h \
	src/version.c \
	src/view.c \
	src/view.h \
	src/window.c \
	src/window_rule.h

# The command is a library plus nothing, so that the tests can link it again with a fault planted.
noinst_LTLIBRARIES += src/cli/libcli.la
src_cli_libcli_la_SOURCES = \
	src/cli/bench.c \
	src/cli/cli.h \
	src/cli/info.c \
	src/cli/main.c \
	src/cli/verify.c
src_cli_libcli_la_LIBADD = bench/libbench.la tests/conformance/libconformance.la

ndmove_SOURCES =
ndmove_LDADD = src/cli/libcli.la libndmove.la
