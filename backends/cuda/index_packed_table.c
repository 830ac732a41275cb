/* Selects along a long axis that is the table's fastest. Each element would cost a sector of the
 * cache, so the table is transposed first, and a pick then finds its whole row in one or two. */
#include "backends/cuda/index.h"
#include "backends/cuda/packing.h"
#include "src/arith.h"
#include "src/error.h"

enum {
    LEAST_ELEMENTS = 1 << 23, /* with fewer, the further launches cost what they save */
    LEAST_AXIS = 96 << 10,    /* bytes; a multiprocessor's own cache serves a shorter one */
    LEAST_STRIP = 4, /* elements; a strip that must be turned takes NDMI_LEAST_TURNED_RUN */
    WIDEST_ELEMENT = 8,
    BYTES_FOR_A_PICK = 48 /* the bound on scratch */
};

/* False unless there are rows, each element of which lies in a sector of its own. */
static bool split_loop(ndmi_layout *picks, ndmi_layout *row, const ndmi_layout *loop)
{
    picks->rank = row->rank = 0;
    for (const ndmi_axis *axis = loop->axis; axis < loop->axis + loop->rank; axis++) {
        bool of_picks = axis->stride[NDMI_INDEX] != 0;
        if (of_picks ? axis->stride[NDMI_SRC] != 0 : ndmi_abs(axis->stride[NDMI_SRC]) < NDMI_SECTOR)
            return false;
        ndmi_layout_push(of_picks ? picks : row, *axis);
    }
    return row->rank > 0;
}

static bool stores_along_rows(const ndmi_layout *loop)
{
    return loop->axis[0].stride[NDMI_INDEX] == 0;
}

/* The copy costs the table's bytes, and a pick saves the less the wider its elements are. This is
 * about where a hot index breaks even, which the cache serves well without a copy. Stores along the
 * rows gain sooner, and stores with gaps remain most of the cost. */
static bool picks_repay_the_copy(const ndmi_hop *hop, const ndmi_layout *loop, int64_t picks)
{
    int64_t width = ndmi_width(hop->cast.to);
    bool has_gaps = ndmi_cuda_dense_run(hop, loop) < NDMI_SECTOR;
    int64_t cost = ndmi_max(width, 2) * (width + ndmi_abs(hop->table_stride)) * (has_gaps ? 4 : 1);
    return width <= (has_gaps ? 2 : WIDEST_ELEMENT) &&
           picks >= ndmi_product(hop->index.rule.extent, cost) / (stores_along_rows(loop) ? 16 : 8);
}

static bool plan_packing(ndmi_packing *packing, ndmi_layout *picks, const ndmi_hop *hop,
                         const ndmi_layout *loop)
{
    ndmi_layout row;
    int64_t extent = hop->index.rule.extent, step = ndmi_abs(hop->table_stride);
    if (step >= NDMI_SECTOR || extent * step < LEAST_AXIS || hop->cast.from != hop->cast.to ||
        ndmi_layout_count(loop) < LEAST_ELEMENTS || !split_loop(picks, &row, loop))
        return false;
    int64_t count = ndmi_layout_count(picks);
    packing->src = hop->src;
    packing->dtype = hop->cast.from;
    packing->rows = extent;
    packing->row_step = hop->table_stride;
    return picks_repay_the_copy(hop, loop, count) &&
           ndmi_cuda_cut_strips(packing, &row, BYTES_FOR_A_PICK * count + NDMI_SPARE_SCRATCH) &&
           ndmi_layout_count(&packing->strip) >=
               (stores_along_rows(loop) ? LEAST_STRIP : NDMI_LEAST_TURNED_RUN);
}

static ndm_status read_strip(ndmi_queue *queue, const ndmi_hop *whole, const ndmi_layout *picks,
                             const ndmi_packing *packing, int64_t number)
{
    ndmi_packed_strip strip;
    ndmi_copy_plan copy;
    ndmi_cuda_pack_strip(&strip, &copy, packing, number);
    NDMI_TRY(ndmi_cuda_copy(queue, &copy));

    ndmi_hop hop = *whole;
    hop.dst += strip.dst_offset;
    hop.src = packing->memory;
    hop.table_stride = strip.pitch;
    for (int k = 0; k < picks->rank; k++)
        ndmi_layout_push(&strip.row, picks->axis[k]);
    ndmi_layout_sort(&strip.row, NDMI_DST);
    ndmi_layout_merge(&strip.row);
    return ndmi_cuda_hop(queue, &hop, &strip.row);
}

/* Not under capture: scratch would become nodes of the graph, which limit what can be done with it.
 */
ndm_status ndmi_cuda_read_packed(ndmi_queue *queue, const ndmi_hop *hop, const ndmi_layout *loop,
                                 bool *done)
{
    ndmi_packing packing;
    ndmi_layout picks;
    if (!plan_packing(&packing, &picks, hop, loop) || ndmi_cuda_is_capturing(queue->stream))
        return NDM_OK;
    ndmi_message earlier;
    ndmi_save_error(&earlier);
    void *scratch = NULL;
    ndm_status status = ndmi_take_scratch(queue, packing.bytes, &scratch);
    if (status != NDM_OK)
        return ndmi_restore_error_if_ok(&earlier, status == NDM_ERR_MEMORY ? NDM_OK : status);
    *done = true;
    packing.memory = scratch;
    int64_t count = ndmi_layout_count(&packing.strips);
    for (int64_t number = 0; number < count && status == NDM_OK; number++)
        status = read_strip(queue, hop, &picks, &packing, number);
    ndmi_return_scratch(queue, scratch, packing.bytes);
    return status;
}
