/* The parameters of the copy kernels. A `shift`, unless it is NULL, moves both operands or calls
 * the copy off. */
#ifndef NDMI_CUDA_COPY_PARAMS_H
#define NDMI_CUDA_COPY_PARAMS_H

#include "kernels/cuda/common/index_params.h"
#include "src/core/window_rule.h"

/* Elements in a vector: 16 bytes on the wider side, so that both sides coalesce. */
#define NDMI_VECTOR(src_width, dst_width) \
    (16 / ((src_width) > (dst_width) ? (src_width) : (dst_width)))

/* One contiguous run, with both ends starting on a vector. */
typedef struct ndmi_dense_params {
    char *dst;
    const char *src;
    const ndmi_shift *shift;
    int64_t count;
    ndmi_cast cast;
} ndmi_dense_params;

/* Vectors for each thread. A cast keeps several in flight to hide its arithmetic, and a cast to
 * bytes has the most arithmetic. */
#define NDMI_DENSE_UNROLL(casts, dst_width) (!(casts) ? 1 : (dst_width) == 1 ? 4 : 2)

/* Contiguous rows that may start on any element. Axis 0 of the calculator counts the vectors in the
 * destination's sectors that a row can touch. */
typedef struct ndmi_rows_params {
    char *dst;
    const char *src;
    const ndmi_shift *shift;
    const char *src_begin, *src_end; /* reads may stray from a row, but not from here */
    int64_t row_length;
    ndmi_cast cast;
    ndmi_copy_calculator calc;
} ndmi_rows_params;

/* Vectors for each thread. A cast has registers for only two. */
#define NDMI_ROWS_UNROLL(casts) ((casts) ? 2 : 4)

/* The unroll is NDMI_ELEMENTS_UNROLL. In few_elements it is 1, with up to NDMI_SMALL_COPY_AXES. */
typedef struct ndmi_elements_params {
    char *dst;
    const char *src;
    const ndmi_shift *shift;
    ndmi_cast cast;
    ndmi_copy_calculator calc;
} ndmi_elements_params;
enum { NDMI_ELEMENTS_UNROLL = 4, NDMI_SMALL_COPY_AXES = 4 };

/* With a row_length, the calculator counts 16-byte vectors as in ndmi_rows_params. */
typedef struct ndmi_fill_params {
    char *dst;
    const char *device_value; /* or NULL, for `value` */
    uint64_t value[2];
    int64_t row_length;
    int32_t dtype;
    ndmi_copy_calculator calc;
} ndmi_fill_params;
enum { NDMI_FILL_UNROLL = 2 };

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
    } calc;
} ndmi_batch_box;

typedef struct ndmi_batch_params {
    int32_t count;
    bool casts, saturate;
    ndmi_batch_box box[NDMI_BATCH_BOXES];
} ndmi_batch_params;

typedef struct ndmi_window_params {
    ndmi_shift *shift;
    ndmi_fault_log log;
    ndmi_window window;
} ndmi_window_params;

/* How a kernel's blocks divide a copy into boxes of one shape. Along an axis, box k starts at the
 * lesser of k * step and last_start. */
enum { NDMI_GRID_AXES = 31 };
typedef struct ndmi_grid {
    uint32_t count;
    int32_t rank;
    struct {
        ndmi_divisor boxes;
        int32_t step;
        int64_t last_start;
        int64_t stride[2];
    } axis[NDMI_GRID_AXES];
} ndmi_grid;

#endif
