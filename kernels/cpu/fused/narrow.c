/* Fused moves of narrow rows. Each step is a loop over a batch of entries: find their rows, gather
 * their terms, weigh them, and apply them.
 *
 *     dst[i[e], j[e], k[e]] += weight[e] * src[e]     as in 16 million particles on a 256^3 grid */
#include "kernels/cpu/fused/fused.h"
#include "src/core/arith.h"

static int batch_length(const ndmi_narrow_params *params, int64_t left)
{
    return (int)ndmi_min(left, ndmi_updates_in_batch(ndmi_wider_cell(&params->term)));
}

/* Gathers cells at byte offsets from `data` into `out`, and casts them by way of `spare`. */
static void gather(const ndmi_fused_params *params, const ndmi_batch *batch,
                   const ndmi_mover *mover, char *out, const char *data, const int64_t *offsets,
                   char *spare)
{
    int width = mover->src_width;
    ndmi_gather_batch(params, batch, mover->cast ? spare : out, width, data, offsets, width);
    if (mover->cast)
        ndmi_move_cells(mover, out, mover->dst_width, spare, width, batch->count);
}

static void weigh(const ndmi_narrow_params *params, char *terms, const ndmi_batch *batch,
                  char *spare)
{
    const ndmi_fusion *fusion = params->fused->fusion;
    const ndmi_simd *simd = params->fused->simd;
    int64_t offsets[NDMI_BATCH], elements = params->term.elements;
    _Alignas(NDMI_CACHE_LINE) char weights[NDMI_BATCH * sizeof(double)];
    int width = params->weigh.dst_width;
    ndmi_map_entries(offsets, batch, fusion, fusion->weights);
    gather(params->fused, batch, &params->weigh, weights, fusion->weight, offsets, spare);
    for (int64_t k = 0; elements > 1 && k < elements; k++)
        simd->move(spare + k * width, elements * width, weights, width, batch->count, width);
    simd->reduce(NDM_PROD, params->table->line.dtype, terms, elements > 1 ? spare : weights,
                 batch->count * elements);
}

/* Completes updates whose rows are in their buffer. */
static void list_terms(const ndmi_narrow_params *params, ndmi_updates *out, const ndmi_batch *batch)
{
    _Alignas(NDMI_CACHE_LINE) char spare[NDMI_UPDATES_BYTES];
    out->rows = (ndmi_coordinates){out->row_buffer, batch->count, batch->has_gaps};
    out->values = out->buffer;
    out->value_step = params->term.dst_width;
    gather(params->fused, batch, &params->term, out->buffer, params->fused->plan->src, batch->src,
           spare);
    if (params->fused->fusion->weight)
        weigh(params, out->buffer, batch, spare);
}

void ndmi_cpu_list_narrow(void *source, ndmi_updates *out, int64_t first, int count)
{
    const ndmi_narrow_params *params = source;
    ndmi_batch batch;
    ndmi_resolve_keys(&batch, out->row_buffer, params->fused, first, batch_length(params, count));
    list_terms(params, out, &batch);
}

/* The parts of a batch that each belong to one row. */
typedef struct batch_runs {
    int count;
    int32_t end[NDMI_BATCH];
    int64_t row[NDMI_BATCH];
} batch_runs;

/* `row` must not be after that of the batch's first place. */
static void find_runs(batch_runs *runs, const ndmi_fusion *fusion, const ndmi_batch *batch,
                      int64_t row)
{
    int count = 0;
    for (int64_t start = 0, end = 0; start < batch->count; start = end, row++) {
        end = ndmi_min(ndmi_first_place(fusion, row + 1) - batch->first, batch->count);
        runs->end[count] = (int32_t)end;
        runs->row[count] = row;
        count += end > start;
    }
    runs->count = count;
}

static void add_runs(const ndmi_narrow_params *params, ndmi_updates *updates, ndmi_batch *batch,
                     const batch_runs *runs)
{
    const ndmi_row_table *table = params->table;
    const char *values = params->fused->plan->src;
    if (params->term.cast || params->fused->fusion->weight) {
        list_terms(params, updates, batch);
        values = updates->values;
        for (int64_t at = 0, step = updates->value_step, count = batch->count; at < count; at++)
            batch->src[at] = at * step;
    }
    table->simd->add_runs(&(ndmi_runs){table->line.dtype, table->line.width, runs->count,
                                       table->line.table, table->line.table_stride, values,
                                       batch->src, runs->row, runs->end});
    for (int r = 0, start = 0; table->counts && r < runs->count; start = runs->end[r++])
        table->counts[runs->row[r]] += (uint32_t)(runs->end[r] - start);
}

static void apply_each(const ndmi_narrow_params *params, ndmi_updates *updates,
                       const ndmi_batch *batch, const batch_runs *runs)
{
    for (int at = 0, r = 0; at < batch->count; r += ++at == runs->end[r])
        updates->row_buffer[at] = batch->entry[at] == NDMI_NOWHERE ? NDMI_NOWHERE : runs->row[r];
    list_terms(params, updates, batch);
    ndmi_apply_updates(params->table, &updates->rows, updates->values, updates->value_step);
}

void ndmi_cpu_move_narrow(void *params, ndmi_share share)
{
    const ndmi_narrow_params *move = params;
    const ndmi_fusion *fusion = move->fused->fusion;
    bool adds_floats =
        move->table->line.action == NDM_SUM && ndmi_is_float(move->table->line.dtype);
    int64_t row = share.begin, end = ndmi_first_place(fusion, share.end);
    ndmi_batch batch;
    batch_runs runs;
    ndmi_updates updates;
    for (int64_t done = ndmi_first_place(fusion, row); done < end; done += batch.count) {
        ndmi_resolve_places(&batch, move->fused, done, batch_length(move, end - done));
        find_runs(&runs, fusion, &batch, row);
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): no batch is empty */
        row = runs.row[runs.count - 1];
        if (adds_floats && !batch.has_gaps)
            add_runs(move, &updates, &batch, &runs);
        else
            apply_each(move, &updates, &batch, &runs);
    }
}
