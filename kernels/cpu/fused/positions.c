/* The outputs of ndm_group, from its sorted entries, and of ndm_nonzero:
 *
 *     offsets[s] = how many keys are below s     as in 8388608 edges among 1048576 nodes
 *     positions = [e for e if mask[e]]           as in a mask of 134217728 bools */
#include "kernels/cpu/common/convert.h"
#include "kernels/cpu/common/walk.h"
#include "kernels/cpu/fused/fused.h"

static void store_at(const ndmi_vector *vector, int64_t k, int64_t position)
{
    ndmi_store_position(vector->data + k * vector->step, vector->dtype, position);
}

void ndmi_cpu_write_groups(void *params, ndmi_share share)
{
    const ndmi_fused_params *group = params;
    const ndmi_fusion *fusion = group->fusion;
    const ndmi_sorted_update *sorted = group->sorted;
    for (int64_t place = share.begin; place < share.end; place++) {
        int64_t key = place < fusion->entries ? sorted[place].key : fusion->rows;
        for (int64_t row = place ? sorted[place - 1].key + 1 : 0; row <= key; row++)
            store_at(&fusion->offsets, row, fusion->base + place);
        if (place < fusion->entries)
            store_at(&fusion->order, place,
                     fusion->base +
                         (key < fusion->rows ? sorted[place].src_offset : fusion->entries));
    }
}

NDMI_INLINE bool is_true(const char *element, int width, uint64_t true_bits)
{
    uint64_t bits =
        width == 16 ? load_bits(element, 8) | load_bits(element + 8, 8) : load_bits(element, width);
    return (bits & true_bits) != 0;
}

/* Lists a line's true elements with no branch, which a random mask would mispredict. */
NDMI_INLINE int list_true(int *found, const char *mask, int64_t step, int length, int width,
                          uint64_t true_bits)
{
    int count = 0;
    for (int k = 0; k < length; k++) {
        found[count] = k;
        count += is_true(mask + k * step, width, true_bits);
    }
    return count;
}

/* The common mask needs no list to be counted, and then goes in vectors. */
static int count_true_bytes(const char *mask, int length, uint8_t true_bits)
{
    int count = 0;
    for (int k = 0; k < length; k++)
        count += (mask[k] & true_bits) != 0;
    return count;
}

/* Counts a part's true elements. With `writes`, it stores their positions too. */
static int64_t scan_part(const ndmi_nonzero_params *params, int64_t part, bool writes)
{
    const ndmi_nonzero_plan plan = *params->plan;
    int64_t count = ndmi_layout_count(&plan.layout), share = ndmi_ceil_div(count, params->parts),
            total = 0;
    int found[NDMI_BATCH];
    ndmi_walk walk;
    if (part * share >= count)
        return 0;
    for (ndmi_walk_start(&walk, &plan.layout, part * share, ndmi_min(part * share + share, count));
         walk.length; ndmi_walk_next(&walk)) {
        int length = (int)(walk.length = ndmi_min(walk.length, NDMI_BATCH));
        const char *line = plan.mask + walk.offset[NDMI_SRC];
        if (!writes && plan.width == 1 && walk.step[NDMI_SRC] == 1) {
            total += count_true_bytes(line, length, (uint8_t)plan.true_bits);
            continue;
        }
        int listed =
            plan.width == 1
                ? list_true(found, line, walk.step[NDMI_SRC], length, 1, plan.true_bits)
                : list_true(found, line, walk.step[NDMI_SRC], length, plan.width, plan.true_bits);
        int64_t first = writes ? params->before[part] + total : plan.room;
        for (int k = 0; k < ndmi_min(listed, plan.room - first); k++)
            store_at(&plan.positions, first + k, plan.base + walk.number + found[k]);
        total += listed;
    }
    return total;
}

void ndmi_cpu_count_nonzero(void *params, ndmi_share share)
{
    ndmi_nonzero_params *nonzero = params;
    for (int64_t part = share.begin; part < share.end; part++)
        nonzero->before[part + 1] = scan_part(nonzero, part, false);
}

void ndmi_cpu_write_nonzero(void *params, ndmi_share share)
{
    for (int64_t part = share.begin; part < share.end; part++)
        scan_part(params, part, true);
}

void ndmi_cpu_pad_nonzero(void *params, ndmi_share share)
{
    const ndmi_nonzero_params *nonzero = params;
    const ndmi_nonzero_plan *plan = nonzero->plan;
    int64_t end = plan->base + ndmi_layout_count(&plan->layout);
    for (int64_t k = share.begin; k < share.end; k++)
        store_at(&plan->positions, nonzero->before[nonzero->parts] + k, end);
}
