/* Scaled casts, tile by tile. A tile's values are cast to f32, block after block, worked on in
 * place, and cast on their way out.
 *
 *     dst[b, i] = round(src[b, i] / scale[b])     as in 32 blocks of 128
 *     dst[b, i] = (src[b, i] - zero[b]) * scale[b] */
#include "kernels/cpu/common/mover.h"
#include "kernels/cpu/common/walk.h"
#include "kernels/cpu/scaled/tiles.h"
#include "kernels/cpu/simd/level.h"
#include "kernels/cpu/simd/scaled_values.h"

enum { SHORT_LINE = 8 /* elements that do not pay for a call */ };

typedef struct tile {
    const ndmi_scaled_tiles *plan;
    const ndmi_scaling *scaling;
    int64_t extent[NDM_MAX_RANK], offset[NDMI_ROLES];
    int length, blocks; /* it has `length` values of each block */
    float tensor_scale;
    _Alignas(NDMI_CACHE_LINE) float values[NDMI_TILE_VALUES];
    float scales[NDMI_TILE_BLOCKS], zeros[NDMI_TILE_BLOCKS];
    int32_t maxima[NDMI_TILE_BLOCKS];
    uint8_t bytes[NDMI_TILE_VALUES];
} tile;

static void find_tile(tile *t, int64_t number)
{
    const ndmi_scaled_tiles *plan = t->plan;
    memset(t->offset, 0, sizeof t->offset);
    t->length = 1 << t->scaling->has_pairs;
    t->blocks = 1;
    for (int k = 0; k < plan->axes.rank; k++) {
        const ndmi_axis *axis = &plan->axes.axis[k];
        int64_t pieces = ndmi_ceil_div(axis->extent, plan->piece[k]);
        int64_t first = number % pieces * plan->piece[k];
        number /= pieces;
        t->extent[k] = ndmi_min(plan->piece[k], axis->extent - first);
        *(k < plan->block_rank ? &t->length : &t->blocks) *= (int)t->extent[k];
        for (int role = 0; role < NDMI_ROLES; role++)
            t->offset[role] += first * axis->stride[role];
    }
}

/* Moves an operand's elements between its memory and a dense buffer, in the operand's order.
 * Returns how many there are. */
static int pass(const tile *t, int role, bool stores, void *buffer, ndmi_cast cast)
{
    const ndmi_scaled_operand *operand = &t->scaling->operand[role];
    const ndmi_mover mover = ndmi_make_mover(t->plan->simd, cast);
    int far = stores ? NDMI_DST : NDMI_SRC, near = !far;
    int64_t width = stores ? mover.src_width : mover.dst_width, count = 1;
    bool splits_pairs = ndmi_splits_pairs(t->scaling, role);
    ndmi_layout layout;
    layout.rank = 0;
    for (int k = role <= NDMI_SRC ? -splits_pairs : t->plan->block_rank; k < t->plan->axes.rank;
         k++) {
        ndmi_axis axis = {k < 0 ? 2 : t->extent[k]};
        axis.stride[far] = k < 0 ? t->scaling->pair_stride : t->plan->axes.axis[k].stride[role];
        axis.stride[near] = count * width;
        count *= axis.extent;
        ndmi_layout_push(&layout, axis);
    }
    ndmi_layout_sort(&layout, far);
    ndmi_layout_merge(&layout);
    for (int k = 1; k < layout.rank && layout.axis[0].extent < SHORT_LINE; k++) {
        ndmi_axis slower = layout.axis[k];
        layout.axis[k] = layout.axis[0];
        layout.axis[0] = slower;
    }
    char *base[2];
    base[far] = operand->data ? operand->data + t->offset[role] : (char *)&operand->bits;
    base[near] = buffer;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &layout, 0, count); walk.length; ndmi_walk_next(&walk))
        ndmi_move_cells(&mover, base[NDMI_DST] + walk.offset[NDMI_DST], walk.step[NDMI_DST],
                        base[NDMI_SRC] + walk.offset[NDMI_SRC], walk.step[NDMI_SRC], walk.length);
    return (int)count;
}

static void load(tile *t, int role, float *values)
{
    int32_t dtype = t->scaling->operand[role].dtype;
    if (ndmi_is_storage(dtype))
        decode(dtype, values, t->bytes,
               pass(t, role, false, t->bytes, (ndmi_cast){NDM_U8, NDM_U8}));
    else
        pass(t, role, false, values, (ndmi_cast){dtype, NDM_F32});
}

static void store(tile *t, int role, float *values, int count, bool saturate)
{
    int32_t dtype = t->scaling->operand[role].dtype;
    if (ndmi_is_storage(dtype)) {
        encode(dtype, t->bytes, values, count >> (dtype == NDM_F4E2M1X2));
        pass(t, role, true, t->bytes, (ndmi_cast){NDM_U8, NDM_U8});
    } else {
        pass(t, role, true, values, (ndmi_cast){NDM_F32, dtype, saturate});
    }
}

static float *block_values(tile *t, int block) { return t->values + (int64_t)block * t->length; }

static void dequantize(tile *t)
{
    int32_t dtype = t->scaling->operand[NDMI_DST].dtype;
    int count = t->blocks * t->length;
    for (int b = 0; b < t->blocks; b++) {
        float *values = block_values(t, b), zero = t->zeros[b];
        float factor = t->scales[b] * t->tensor_scale;
        for (int k = 0, length = t->length; k < length; k++)
            values[k] = (values[k] - zero) * factor;
    }
    /* Saturation is left to the cast. */
    LEVEL(settle)
    (dtype == NDM_F8E4M3 && !t->scaling->saturate ? dtype : NDM_F32, (char *)t->values, count,
     false);
    store(t, NDMI_DST, t->values, count, t->scaling->saturate);
}

static void quantize(tile *t)
{
    const ndmi_scaling *scaling = t->scaling;
    float inverse = 1 / t->tensor_scale;
    for (int b = 0; b < t->blocks; b++) {
        float *values = block_values(t, b), scale = t->scales[b];
        if (scaling->nan_clears && scale != scale)
            memset(values, 0, (size_t)t->length * sizeof *values);
        else if (scaling->reciprocal)
            apply_factor(values, t->length, inverse / scale, true);
        else
            apply_factor(values, t->length, scale * t->tensor_scale, false);
        if (ndmi_is_integer(scaling->operand[NDMI_DST].dtype))
            round_and_add(values, t->length, t->zeros[b]);
    }
    store(t, NDMI_DST, t->values, t->blocks * t->length, true);
}

/* For tiles first .. end-1 of one group. */
static void find_maxima(tile *t, int64_t first, int64_t end)
{
    memset(t->maxima, 0, sizeof t->maxima);
    for (int64_t number = first; number < end; number++) {
        find_tile(t, number);
        load(t, NDMI_SRC, t->values);
        for (int b = 0; b < t->blocks; b++)
            t->maxima[b] = raise_maximum(t->maxima[b], block_values(t, b), t->length);
    }
}

/* Other threads may have other parts of the same blocks. */
static void publish_maxima(const tile *t)
{
    for (int b = 0; b < t->blocks; b++) {
        char *address = t->scaling->operand[NDMI_SCALE].data + t->offset[NDMI_SCALE];
        for (int64_t k = t->plan->block_rank, rest = b; rest > 0; rest /= t->extent[k++])
            address += rest % t->extent[k] * t->plan->axes.axis[k].stride[NDMI_SCALE];
        int32_t *shared = (void *)address, seen = 0;
        while (seen < t->maxima[b] &&
               !__atomic_compare_exchange_n(shared, &seen, t->maxima[b], true, __ATOMIC_RELAXED,
                                            __ATOMIC_RELAXED))
            continue;
    }
}

static void quantize_group(tile *t, int64_t first)
{
    int64_t end = first + t->plan->parts;
    find_maxima(t, first, end);
    const ndmi_scaling scaling = *t->scaling; /* a copy, which no store can alias */
    for (int b = 0; b < t->blocks; b++)
        t->scales[b] = ndmi_scale_of(&scaling, t->maxima[b], t->tensor_scale);
    store(t, NDMI_SCALE, t->scales, t->blocks, false);
    load(t, NDMI_SCALE, t->scales); /* the stored scale is the one applied */
    for (int64_t number = first; number < end && scaling.operand[NDMI_DST].data; number++) {
        if (end - first > 1) {
            find_tile(t, number);
            load(t, NDMI_SRC, t->values);
        }
        quantize(t);
    }
}

static void convert_tile(tile *t, int64_t number)
{
    find_tile(t, number);
    load(t, NDMI_SRC, t->values);
    load(t, NDMI_SCALE, t->scales);
    if (t->scaling->operand[NDMI_ZERO].data || t->scaling->operand[NDMI_ZERO].bits)
        load(t, NDMI_ZERO, t->zeros);
    (t->scaling->action == NDMI_DEQUANTIZE ? dequantize : quantize)(t);
}

void LEVEL(scale_tiles)(void *scaled_tiles, ndmi_share share)
{
    tile t = {scaled_tiles};
    t.scaling = t.plan->scaling;
    const ndmi_scaled_operand *g = &t.scaling->tensor_scale;
    t.tensor_scale = f32_of((uint32_t)(g->data ? load_bits(g->data, sizeof(float)) : g->bits));
    int64_t parts = t.plan->parts;
    for (int64_t item = share.begin, end = 0; item < share.end; item = end) {
        end = item + 1;
        if (t.scaling->action == NDMI_QUANTIZE) {
            quantize_group(&t, item * parts);
        } else if (t.scaling->action == NDMI_RAISE_MAXIMA) {
            end = ndmi_min(ndmi_round_up(end, parts), share.end);
            find_maxima(&t, item, end);
            publish_maxima(&t);
        } else {
            convert_tile(&t, item);
        }
    }
}
