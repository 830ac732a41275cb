/* Layouts in the form that kernels read. */
#include "backends/cuda/queue.h"
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"
#include "src/error.h"

#include <string.h>

uint64_t ndmi_cuda_magic(int64_t extent)
{
    __extension__ typedef unsigned __int128 wide;
    if ((extent & (extent - 1)) == 0) /* spares small calls the division */
        return (UINT64_C(1) << 63) + 1;
    return (uint64_t)(((wide)1 << (63 + ndmi_bit_length((uint64_t)extent - 1))) /
                      (uint64_t)extent) +
           1;
}

static ndm_status check_rank(const ndmi_layout *layout)
{
    if (layout->rank > NDMI_CUDA_MAX_AXES)
        return NDMI_FAIL(NDM_ERR_UNSUPPORTED,
                         "%" PRId64 " elements are too many for one call on a GPU",
                         ndmi_layout_count(layout));
    return NDM_OK;
}

/* The two kinds of nest differ only in how many roles they keep. */
#define FILL_NEST(nest, layout)                                                \
    do {                                                                       \
        (nest)->count = ndmi_layout_count(layout);                             \
        (nest)->rank = (layout)->rank;                                         \
        for (int k = 0; k < (layout)->rank; k++) {                             \
            (nest)->axis[k].extent = (layout)->axis[k].extent;                 \
            (nest)->axis[k].magic = ndmi_cuda_magic((layout)->axis[k].extent); \
            memcpy((nest)->axis[k].stride, (layout)->axis[k].stride,           \
                   sizeof(nest)->axis[k].stride);                              \
        }                                                                      \
    } while (0)

ndm_status ndmi_cuda_copy_nest(ndmi_copy_nest *nest, const ndmi_layout *layout)
{
    NDMI_TRY(check_rank(layout));
    FILL_NEST(nest, layout);
    return NDM_OK;
}

ndm_status ndmi_cuda_index_nest(ndmi_index_nest *nest, const ndmi_layout *layout)
{
    NDMI_TRY(check_rank(layout));
    FILL_NEST(nest, layout);
    return NDM_OK;
}

void ndmi_cuda_count_row_vectors(ndmi_layout *layout, const char *dst, int64_t other_steps,
                                 int64_t width, int64_t vector_length)
{
    int64_t step = ndmi_alignment(
        ndmi_layout_stride_bits(layout, NDMI_DST, 1) | (uint64_t)other_steps, NDMI_SECTOR);
    int64_t latest_start = NDMI_SECTOR - step + (int64_t)((uintptr_t)dst % (uintptr_t)step);
    ndmi_axis *row = &layout->axis[0];
    row->extent =
        ndmi_round_up(row->extent + latest_start / width, NDMI_SECTOR / width) / vector_length;
}

bool ndmi_cuda_compact_nest(ndmi_compact_nest *nest, const ndmi_layout *layout)
{
    enum { MOST = INT32_MAX - (1 << 16) }; /* the last block's items may pass the end */
    int64_t count = ndmi_layout_count(layout), span[NDMI_ROLES] = {0};
    if (layout->rank > NDMI_COMPACT_AXES || count > MOST)
        return false;
    nest->count = (int32_t)count;
    nest->rank = layout->rank;
    for (int k = 0; k < layout->rank; k++) {
        const ndmi_axis *axis = &layout->axis[k];
        nest->axis[k].extent = ndmi_divisor_of(axis->extent);
        for (int role = 0; role < NDMI_ROLES; role++) {
            nest->axis[k].stride[role] = (int32_t)axis->stride[role];
            span[role] += (axis->extent - 1) * ndmi_abs(axis->stride[role]);
            if (span[role] > MOST)
                return false;
        }
    }
    return true;
}
