noinst_PROGRAMS += examples/tour examples/embedding-backward examples/kv-cache \
	examples/message-passing

examples_tour_SOURCES = examples/tour.c
examples_tour_LDADD = libndmove.la

examples_embedding_backward_SOURCES = examples/embedding_backward.c
examples_embedding_backward_LDADD = libndmove.la

examples_kv_cache_SOURCES = examples/kv_cache.c
examples_kv_cache_LDADD = libndmove.la

examples_message_passing_SOURCES = examples/message_passing.c
examples_message_passing_LDADD = libndmove.la

if HAVE_CUDA
noinst_PROGRAMS += examples/decode-loop
examples_decode_loop_SOURCES = examples/decode_loop.c
examples_decode_loop_LDADD = libndmove.la $(CUDA_LIBS)

# The only rule for nvcc makes libtool objects.
noinst_PROGRAMS += examples/check-kernel
noinst_LTLIBRARIES += examples/libcheck-kernel.la
examples_libcheck_kernel_la_SOURCES = examples/check_kernel.cu
examples_check_kernel_SOURCES =
examples_check_kernel_LDADD = examples/libcheck-kernel.la libndmove.la $(CUDA_LIBS)
endif

EXTRA_DIST += $(mpi_sources)
mpi_sources = examples/mpi/common.h examples/mpi/grid.h examples/mpi/triangles.h \
	examples/mpi/halo.c examples/mpi/mesh.c examples/mpi/pencil.c

# Automake has one C compiler for everything, and only these may see MPI.
if HAVE_MPI
mpi_examples = examples/mpi/halo examples/mpi/mesh examples/mpi/pencil
mpi_cc = env OMPI_CC='$(CC)' MPICH_CC='$(CC)' $(MPICC)
noinst_SCRIPTS = $(mpi_examples)
CLEANFILES += $(mpi_examples) examples/mpi/*.o examples/mpi/.libs/*

$(mpi_examples): $(mpi_sources) libndmove.la
	@$(MKDIR_P) examples/mpi
	$(AM_V_GEN)$(mpi_cc) -I$(srcdir)/include $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) -c $(srcdir)/$@.c -o $@.o
	$(AM_V_at)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(mpi_cc) $(AM_CFLAGS) $(CFLAGS) $(LDFLAGS) \
		$@.o libndmove.la -o $@
endif
