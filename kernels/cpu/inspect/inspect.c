#include "kernels/cpu/inspect/inspect.h"

#include "kernels/cpu/common/mover.h"
#include "kernels/cpu/common/walk.h"

static void raise_to(uint64_t *shared, uint64_t own)
{
    uint64_t seen = 0;
    while (seen < own && !__atomic_compare_exchange_n(shared, &seen, own, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED))
        continue;
}

static void publish(ndmi_findings *shared, ndmi_findings own)
{
    __atomic_fetch_add(&shared->sum, own.sum, __ATOMIC_RELAXED);
    raise_to(&shared->not_first, own.not_first);
    raise_to(&shared->max_ulps, own.max_ulps);
}

/* The walk's line as contiguous bytes: where it lies, or else in the chunk. */
static const char *packed_line(const ndmi_simd *simd, ndmi_chunk *chunk, const char *array,
                               const ndmi_walk *walk, int role, int width)
{
    if (walk->step[role] == width)
        return array + walk->offset[role];
    simd->move(chunk->bytes, width, array + walk->offset[role], walk->step[role], walk->length,
               width);
    return chunk->bytes;
}

NDMI_INLINE void note_differences(ndmi_findings *found, const ndmi_number_format *format,
                                  const char *a, const char *b, const ndmi_walk *walk, int width)
{
    for (int64_t k = 0; k < walk->length; k++) {
        uint64_t x[2] = {0}, y[2] = {0};
        memcpy(x, a + k * width, (size_t)width);
        memcpy(y, b + k * width, (size_t)width);
        if (x[0] != y[0] || x[1] != y[1])
            ndmi_note_difference(found, format,
                                 walk->offset[NDMI_POSITION] + k * walk->step[NDMI_POSITION], x[0],
                                 y[0], x[1], y[1]);
    }
}

void ndmi_cpu_compare(void *argument, ndmi_share share)
{
    const ndmi_cpu_inspection *params = argument;
    const ndmi_inspection_plan *plan = params->plan;
    const ndmi_number_format format = plan->format;
    ndmi_findings found = {0};
    ndmi_chunk chunks[2];
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &plan->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        walk.length = ndmi_min(walk.length, NDMI_CHUNK_BYTES / format.width);
        const char *a =
            packed_line(params->simd, &chunks[0], plan->a, &walk, NDMI_DST, format.width);
        const char *b =
            packed_line(params->simd, &chunks[1], plan->b, &walk, NDMI_SRC, format.width);
        if (memcmp(a, b, (size_t)(walk.length * format.width)) == 0)
            continue;
        if (format.width == sizeof(float))
            note_differences(&found, &format, a, b, &walk, sizeof(float));
        else if (format.width == sizeof(double))
            note_differences(&found, &format, a, b, &walk, sizeof(double));
        else
            note_differences(&found, &format, a, b, &walk, format.width);
    }
    if (found.sum > 0)
        found.not_first -= (uint64_t)params->first;
    publish(plan->findings, found);
}

/* Hashes the leaves among some bytes, which start one. Only the array's last leaf is short. */
static uint64_t hash_leaves(const char *bytes, int64_t count, int64_t first_leaf)
{
    uint64_t sum = 0, leaf = (uint64_t)first_leaf;
    for (; count >= NDMI_LEAF_BYTES; bytes += NDMI_LEAF_BYTES, count -= NDMI_LEAF_BYTES)
        sum += ndmi_xxh64(bytes, NDMI_LEAF_BYTES, leaf++);
    return count > 0 ? sum + ndmi_xxh64(bytes, (int)count, leaf) : sum;
}

void ndmi_cpu_digest(void *argument, ndmi_share share)
{
    const ndmi_cpu_inspection *params = argument;
    const ndmi_inspection_plan *plan = params->plan;
    int64_t begin = share.begin * NDMI_LEAF_BYTES;
    int64_t end =
        ndmi_min(ndmi_product(share.end, NDMI_LEAF_BYTES), ndmi_layout_count(&plan->layout));
    ndmi_layout cells;
    ndmi_layout_copy(&cells, &plan->layout);
    if (cells.rank == 1 && cells.axis[0].stride[NDMI_DST] == 1) {
        publish(plan->findings, (ndmi_findings){hash_leaves(plan->a + begin, end - begin,
                                                            params->first + share.begin)});
        return;
    }
    /* A short run of bytes moves as one cell, if it never lies in two leaves. */
    int64_t run = cells.axis[0].stride[NDMI_DST] == 1 ? cells.axis[0].extent : 1;
    int width = run <= NDMI_MAX_WIDTH && NDMI_LEAF_BYTES % run == 0 ? (int)run : 1;
    cells.axis[0].extent /= width;
    ndmi_layout_merge(&cells);
    ndmi_chunk chunk;
    ndmi_walk walk;
    uint64_t sum = 0;
    int64_t held = 0;
    for (ndmi_walk_start(&walk, &cells, begin / width, end / width); walk.length;
         ndmi_walk_next(&walk)) {
        const char *line = plan->a + walk.offset[NDMI_DST];
        walk.length = ndmi_min(walk.length, (NDMI_CHUNK_BYTES - held) / width);
        if (walk.step[NDMI_DST] == width)
            memcpy(chunk.bytes + held, line, (size_t)(walk.length * width));
        else
            params->simd->move(chunk.bytes + held, width, line, walk.step[NDMI_DST], walk.length,
                               width);
        held += walk.length * width;
        if (held == NDMI_CHUNK_BYTES || begin + held == end) {
            sum += hash_leaves(chunk.bytes, held, params->first + begin / NDMI_LEAF_BYTES);
            begin += held;
            held = 0;
        }
    }
    publish(plan->findings, (ndmi_findings){sum});
}
