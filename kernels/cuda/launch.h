/* The copy kernels' jobs and launchers. A job is the kernel's one parameter, under 4 KB. A job's
 * `shift`, unless it is NULL, moves both operands or calls the copy off. */
#ifndef NDMI_CUDA_LAUNCH_H
#define NDMI_CUDA_LAUNCH_H

#include "kernels/cuda/grid.h"
#include "kernels/cuda/sector.h"
#include "src/layout.h"
#include "src/window_rule.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* More axes, none of extent 1, would make over 2^40 elements. */
enum { NDMI_CUDA_MAX_AXES = 40 };

/* Layouts as kernels read them. n / extent is (2 * n * magic) >> (64 + ceil(log2(extent))). */
typedef struct ndmi_copy_nest {
    int64_t count;
    int32_t rank;
    struct {
        int64_t extent;
        uint64_t magic;
        int64_t stride[2];
    } axis[NDMI_CUDA_MAX_AXES];
} ndmi_copy_nest;

typedef struct ndmi_index_nest {
    int64_t count;
    int32_t rank;
    struct {
        int64_t extent;
        uint64_t magic;
        int64_t stride[NDMI_ROLES];
    } axis[NDMI_CUDA_MAX_AXES];
} ndmi_index_nest;

/* Calls visit with a CUfunction from each module that has machine code for the current device.
 * Fails if the library holds no code that the device can run. */
cudaError_t ndmi_visit_modules(void (*visit)(void *function));

/* Elements in a vector: 16 bytes on the wider side, so that both sides coalesce. */
#define NDMI_VECTOR(src_width, dst_width) \
    (16 / ((src_width) > (dst_width) ? (src_width) : (dst_width)))

/* One contiguous run, with both ends starting on a vector. */
typedef struct ndmi_dense_job {
    char *dst;
    const char *src;
    const ndmi_shift *shift;
    int64_t count;
    ndmi_cast cast;
} ndmi_dense_job;
cudaError_t ndmi_launch_dense(const ndmi_dense_job *job, cudaStream_t stream);

/* Contiguous rows that may start on any element. Axis 0 of the nest counts the vectors in the
 * destination's sectors that a row can touch. */
typedef struct ndmi_rows_job {
    char *dst;
    const char *src;
    const ndmi_shift *shift;
    const char *src_begin, *src_end; /* reads may stray from a row, but not from here */
    int64_t row_length;
    ndmi_cast cast;
    ndmi_copy_nest nest;
} ndmi_rows_job;
cudaError_t ndmi_launch_rows(const ndmi_rows_job *job, cudaStream_t stream);

/* Any layout, an element at a time. */
typedef struct ndmi_elements_job {
    char *dst;
    const char *src;
    const ndmi_shift *shift;
    ndmi_cast cast;
    ndmi_copy_nest nest;
} ndmi_elements_job;
cudaError_t ndmi_launch_elements(const ndmi_elements_job *job, cudaStream_t stream);

/* With a row_length, the nest counts 16-byte vectors as in ndmi_rows_job; with 0, elements. */
typedef struct ndmi_fill_job {
    char *dst;
    const char *device_value; /* or NULL, for `value` */
    uint64_t value[2];
    int64_t row_length;
    int32_t dtype;
    ndmi_copy_nest nest;
} ndmi_fill_job;
cudaError_t ndmi_launch_fill(const ndmi_fill_job *job, cudaStream_t stream);

enum { NDMI_BATCH_AXES = 4, NDMI_BATCH_BOXES = 36, NDMI_BATCH_BLOCK = 1024 /* items */ };

/* Without a cast, its elements are aligned. */
typedef struct ndmi_batch_box {
    char *dst;
    const char *src;
    uint32_t first_block;
    uint8_t from, to;
    struct {
        int32_t count, rank;
        struct {
            ndmi_divisor extent;
            int32_t stride[2];
        } axis[NDMI_BATCH_AXES];
    } nest;
} ndmi_batch_box;

typedef struct ndmi_batch_job {
    int32_t count;
    uint32_t blocks;
    bool casts, saturate;
    ndmi_batch_box box[NDMI_BATCH_BOXES];
} ndmi_batch_job;
cudaError_t ndmi_launch_batch(const ndmi_batch_job *job, cudaStream_t stream);

struct ndmi_tile_job;
cudaError_t ndmi_launch_tiles(const struct ndmi_tile_job *job, cudaStream_t stream);

struct ndmi_sheet_job;
cudaError_t ndmi_launch_sheets(const struct ndmi_sheet_job *job, cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
