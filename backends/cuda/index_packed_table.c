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
    WIDEST_ELEMENT = 8
};

typedef struct packed_read {
    const ndmi_hop *whole;
    ndmi_layout picks;
    ndmi_packing packing;
} packed_read;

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
    int64_t together = 1;
    for (int k = 0; k < loop->rank && loop->axis[k].stride[NDMI_INDEX] == 0; k++)
        together *= loop->axis[k].extent;
    return together >= LEAST_STRIP;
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

/* Gives a strip's read, whose loop is strip->row, and the copy that must come before it. */
static ndmi_hop plan_strip(ndmi_packed_strip *strip, ndmi_copy_plan *copy, const packed_read *read,
                           int64_t number)
{
    ndmi_cuda_pack_strip(strip, copy, &read->packing, number);
    for (int k = 0; k < read->picks.rank; k++)
        ndmi_layout_push(&strip->row, read->picks.axis[k]);
    ndmi_layout_sort(&strip->row, NDMI_DST);
    ndmi_layout_merge(&strip->row);
    ndmi_hop hop = *read->whole;
    hop.dst += strip->dst_offset;
    hop.src = read->packing.memory;
    hop.table_stride = strip->pitch;
    return hop;
}

/* Stores along the picks need panels, or each element would cost a sector again. Their offsets have
 * 31 bits, so a huge result takes narrower strips. */
static bool cut_for_panels(packed_read *read, const ndmi_layout *row, int64_t room,
                           int64_t cache_bytes)
{
    ndmi_packing *packing = &read->packing;
    for (; ndmi_cuda_cut_strips(packing, row, room) &&
           ndmi_layout_count(&packing->strip) >= NDMI_LEAST_TURNED_RUN;
         room = packing->bytes / 2) {
        ndmi_packed_strip strip;
        ndmi_copy_plan copy;
        ndmi_panel_job job;
        ndmi_hop hop = plan_strip(&strip, &copy, read, 0);
        if (ndmi_cuda_plan_panels(&job, &hop, &strip.row, cache_bytes))
            return true;
    }
    return false;
}

static bool plan_packing(packed_read *read, const ndmi_hop *hop, const ndmi_layout *loop,
                         int64_t cache_bytes)
{
    ndmi_layout row;
    int64_t extent = hop->index.rule.extent, step = ndmi_abs(hop->table_stride);
    if (step >= NDMI_SECTOR || extent * step < LEAST_AXIS || hop->cast.from != hop->cast.to ||
        ndmi_layout_count(loop) < LEAST_ELEMENTS || !split_loop(&read->picks, &row, loop))
        return false;
    int64_t picks = ndmi_layout_count(&read->picks);
    if (!picks_repay_the_copy(hop, loop, picks))
        return false;
    read->whole = hop;
    /* The result stands in for scratch, which depends on the plan. */
    read->packing =
        (ndmi_packing){hop->src, hop->cast.from, extent, hop->table_stride, .memory = hop->dst};
    int64_t room = NDMI_SCRATCH_FOR_A_PICK * picks + NDMI_SPARE_SCRATCH;
    if (!stores_along_rows(loop))
        return cut_for_panels(read, &row, room, cache_bytes);
    return ndmi_cuda_cut_strips(&read->packing, &row, room) &&
           ndmi_layout_count(&read->packing.strip) >= LEAST_STRIP;
}

static ndm_status read_strips(ndmi_queue *queue, const packed_read *read)
{
    int64_t count = ndmi_layout_count(&read->packing.strips);
    for (int64_t number = 0; number < count; number++) {
        ndmi_packed_strip strip;
        ndmi_copy_plan copy;
        ndmi_hop hop = plan_strip(&strip, &copy, read, number);
        NDMI_TRY(ndmi_cuda_copy(queue, &copy));
        NDMI_TRY(ndmi_cuda_hop(queue, &hop, &strip.row));
    }
    return NDM_OK;
}

/* Not under capture: a graph with allocation nodes cannot be cloned or embedded. */
ndm_status ndmi_cuda_read_packed(ndmi_queue *queue, const ndmi_hop *hop, const ndmi_layout *loop,
                                 bool *done)
{
    packed_read read;
    if (!plan_packing(&read, hop, loop, ((const ndmi_cuda_queue *)queue)->cache_bytes) ||
        ndmi_cuda_is_capturing(queue->stream))
        return NDM_OK;
    ndmi_message earlier;
    ndmi_save_error(&earlier);
    void *scratch = NULL;
    ndm_status status = ndmi_take_scratch(queue, read.packing.bytes, &scratch);
    if (status != NDM_OK)
        return ndmi_restore_error_if_ok(&earlier, status == NDM_ERR_MEMORY ? NDM_OK : status);
    *done = true;
    read.packing.memory = scratch;
    status = read_strips(queue, &read);
    ndmi_return_scratch(queue, scratch, read.packing.bytes);
    return status;
}
