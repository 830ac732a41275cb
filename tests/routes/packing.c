/* Follows the strips of a packed source, with addresses in place of data. Limits far below a
 * backend's make small moves take many strips. Reports in TAP. */
#include "tests/routes/plans.h"

enum { PLANS = 6000 };

/* Where a copy with a dense destination got the element at `address`. */
static const char *origin_of(const ndmi_copy_plan *copy, const char *address)
{
    int64_t offset[NDMI_ROLES], at = address - copy->dst, width = ndmi_width(copy->cast.to);
    REQUIRE(at >= 0 && at / width < ndmi_layout_count(&copy->layout));
    ndmi_layout_offsets(&copy->layout, at / width, offset);
    REQUIRE(offset[NDMI_DST] == at);
    return copy->src + offset[NDMI_SRC];
}

/* Sums the fingerprints of a move's elements, for an index that is a hash of its own offsets.
 * `copy` is what packed the source, or NULL. */
static uint64_t follow(const ndmi_index_plan *move, const ndmi_copy_plan *copy)
{
    uint64_t sum = 0, extent = (uint64_t)ndmi_index_of(move)->rule.extent;
    for (int64_t number = 0, count = ndmi_layout_count(&move->loop); number < count; number++) {
        int64_t offset[NDMI_ROLES];
        ndmi_layout_offsets(&move->loop, number, offset);
        int64_t coordinate = (int64_t)(scramble((uint64_t)offset[NDMI_INDEX]) % extent);
        const char *src = move->src + offset[NDMI_SRC] + coordinate * move->index[NDMI_SRC].stride;
        offset[NDMI_SRC] = (intptr_t)(copy ? origin_of(copy, src) : src);
        offset[NDMI_DST] += (intptr_t)move->dst + coordinate * move->index[NDMI_DST].stride;
        sum += fingerprint(offset);
    }
    return sum;
}

static void check_strips(const ndmi_packing *packing, const ndmi_packing_limits *limits)
{
    const ndmi_index_plan *whole = packing->whole;
    char *memory = whole->dst + (INT64_C(1) << 40);
    REQUIRE(packing->bytes <= limits->strip_bytes + NDMI_STRIP_BYTES_PER_ENTRY *
                                                        ndmi_layout_count(&packing->entries));
    uint64_t moved = 0;
    for (int64_t number = 0; number < ndmi_layout_count(&packing->strips); number++) {
        ndmi_copy_plan copy;
        ndmi_index_plan move;
        ndmi_plan_strip(&copy, &move, packing, number, memory);
        REQUIRE(copy.cast.from == whole->cast.from && copy.cast.to == copy.cast.from &&
                copy.dst == memory);
        REQUIRE(ndmi_layout_count(&copy.layout) * ndmi_width(copy.cast.to) <= packing->bytes);
        moved += follow(&move, &copy);
    }
    REQUIRE(moved == follow(whole, NULL));
}

int main(void)
{
    int packed = 0, uneven = 0, by_columns = 0;
    for (plan_number = 0; plan_number < PLANS; plan_number++) {
        rng r = rng_stream(0, (uint64_t)plan_number);
        ndmi_packing_limits limits = {rng_one_in(&r, 2) ? 32 : 64, 1,
                                      INT64_C(1) << rng_between(&r, 8, 16), rng_below(&r, 2),
                                      rng_one_in(&r, 2)};
        ndmi_index_plan plan;
        ndmi_packing packing;
        draw_indexing(&r, &plan, rng_one_in(&r, 2) ? NDMI_READ : NDMI_REDUCE, 8, 15);
        if (!ndmi_plan_packing(&packing, &plan, &limits))
            continue;
        check_strips(&packing, &limits);
        packed++;
        by_columns += packing.by_columns;
        uneven += packing.last_part < packing.strip.axis[packing.strip.rank - 1].extent;
    }
    REQUIRE(packed > PLANS / 20 && uneven > PLANS / 100 && by_columns > 0);
    printf("ok 1 - %d packed moves, %d with a short last strip, move each element once within "
           "their room\n1..1\n",
           packed, uneven);
    return 0;
}
