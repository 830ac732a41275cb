/* The Check suite. Each test file has one function, which names its tests to the four below. */
#ifndef TESTS_SUITE_H
#define TESTS_SUITE_H

#include "config.h"

#include "tools/verify/oracle/oracle.h"

#include <check.h>

/* The first gives a test no context. On the CPU, a test runs once for each instruction set. */
void run_once(const TTest *test);
void run_on_each_backend(const TTest *test);
void run_on_cpu(const TTest *test);
void run_on_gpu(const TTest *test);

/* For a test that is compiled only with CUDA. In other builds it counts as skipped. */
#ifdef HAVE_CUDA
#define WITH_CUDA(test) run_on_gpu(test)
#define CUDA(call) ck_assert_int_eq(call, cudaSuccess)
#else
#define WITH_CUDA(test) run_on_gpu(&(const TTest){.name = #test})
#endif

void batch_tests(void);
void cast_tests(void);
void conformance_tests(void);
void context_tests(void);
void contract_tests(void);
void cpu_index_tests(void);
void cpu_tests(void);
void cuda_tests(void);
void dlpack_tests(void);
void error_tests(void);
void free_order_tests(void);
void index_layout_tests(void);
void inspection_tests(void);
void large_tests(void);
void lifetime_tests(void);
void memory_tests(void);
void move_error_tests(void);
void move_tests(void);
void named_element_tests(void);
void overlap_tests(void);
void scatter_route_tests(void);
void packed_select_tests(void);
void packed_sum_tests(void);
void recipe_tests(void);
void reduction_tests(void);
void scaled_error_tests(void);
void scaled_execution_tests(void);
void scaled_tests(void);
void sharing_tests(void);
void stream_tests(void);
void topology_tests(void);
void view_tests(void);
void window_tests(void);

/* Opened afresh for each test on a backend. */
extern ndm_context *ctx;

#define LENGTH(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))

/* Expands to a rank and a shape. */
#define SHAPE(...) \
    (int32_t) LENGTH(((const int64_t[]){__VA_ARGS__})), ((const int64_t[]){__VA_ARGS__})

#define OK(call) expect_status(call, NDM_OK, "", __FILE__, __LINE__)

/* The call gives `status`, and a message that contains `words`. */
#define FAILS(call, status, words) expect_status(call, status, words, __FILE__, __LINE__)
void expect_status(ndm_status got, ndm_status want, const char *words, const char *file, int line);

/* The view holds these bytes, in row-major order. */
#define HOLDS(view, bytes) expect_bytes(view, bytes, __FILE__, __LINE__)
void expect_bytes(const ndm_view *view, const void *bytes, const char *file, int line);

/* What these five give lasts until the test ends. */
void *scratch(int64_t bytes);
ndm_view *host_array(const void *data, int32_t dtype, int32_t rank, const int64_t *shape);

/* In the context's own memory or in pinned memory, and a copy of `data` unless that is NULL. */
ndm_view *own_array(const void *data, int32_t dtype, int32_t rank, const int64_t *shape);
ndm_view *pinned_array(const void *data, int32_t dtype, int32_t rank, const int64_t *shape);
ndm_view *sliced(const ndm_view *view, int32_t axis, int64_t start, int64_t stop, int64_t step);

void free_test_memory(void);

bool ctx_is_gpu(void);

#endif
