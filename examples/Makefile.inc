noinst_PROGRAMS += examples/tour examples/embedding-backward examples/kv-cache

examples_tour_SOURCES = examples/tour.c
examples_tour_LDADD = libndmove.la

examples_embedding_backward_SOURCES = examples/embedding_backward.c
examples_embedding_backward_LDADD = libndmove.la

examples_kv_cache_SOURCES = examples/kv_cache.c
examples_kv_cache_LDADD = libndmove.la

if HAVE_CUDA
noinst_PROGRAMS += examples/decode-loop
examples_decode_loop_SOURCES = examples/decode_loop.c
examples_decode_loop_LDADD = libndmove.la $(CUDA_LIBS)
endif
