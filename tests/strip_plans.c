/* Checks how a GPU cuts a transposed source into packed strips, where there is no GPU. A second
 * strip takes over 64 MiB of source, so other tests can afford few. Reports in TAP. */
#include "backends/cuda/index_sorted.h"
#include "src/arith.h"
#include "tests/plans.h"

enum { PLANS = 3000 };

/* A sum of these stands for a set of elements, in any order. */
static uint64_t fingerprint(const char *dst, const char *src)
{
    return scramble(scramble((uintptr_t)dst) + (uintptr_t)src);
}

/* Where a copy with a dense destination got the element at `address`. */
static const char *origin_of(const ndmi_copy_plan *copy, const char *address)
{
    int64_t offset[NDMI_ROLES], at = address - copy->dst, width = ndmi_width(copy->cast.to);
    REQUIRE(at >= 0 && at / width < ndmi_layout_count(&copy->layout));
    ndmi_layout_offsets(&copy->layout, at / width, offset);
    REQUIRE(offset[NDMI_DST] == at);
    return copy->src + offset[NDMI_SRC];
}

static uint64_t follow_strip(const ndmi_fold_job *job, const ndmi_copy_plan *copy, int64_t pick)
{
    ndmi_layout row = {1, {job->line}};
    for (int k = 0; k < job->lines.rank; k++) {
        const int64_t *stride = job->lines.axis[k].stride;
        ndmi_layout_push(&row, (ndmi_axis){job->lines.axis[k].extent, {stride[0], stride[1]}});
    }
    uint64_t sum = 0;
    for (int64_t number = 0, count = ndmi_layout_count(&row); number < count; number++) {
        int64_t offset[NDMI_ROLES];
        ndmi_layout_offsets(&row, number, offset);
        const char *packed = job->src + pick * job->unit[NDMI_SRC] + offset[NDMI_SRC];
        REQUIRE(packed >= job->src_begin && packed < job->src_end);
        sum += fingerprint(job->dst + offset[NDMI_DST], origin_of(copy, packed));
    }
    return sum;
}

static uint64_t follow_row(const ndmi_fold_job *whole, const ndmi_layout *row, int64_t pick)
{
    uint64_t sum = 0;
    for (int64_t number = 0, count = ndmi_layout_count(row); number < count; number++) {
        int64_t offset[NDMI_ROLES];
        ndmi_layout_offsets(row, number, offset);
        sum += fingerprint(whole->dst + offset[NDMI_DST],
                           whole->src + pick * whole->unit[NDMI_SRC] + offset[NDMI_SRC]);
    }
    return sum;
}

/* The source's rows start close together, and their axes lie beyond them all. Returns how many
 * rows there are, of which the picks name half or more. */
static int64_t draw_sum(rng *r, ndmi_fold_job *whole, ndmi_layout *row)
{
    static const ndmi_cast casts[] = {{NDM_U8, NDM_U8},   {NDM_BF16, NDM_BF16}, {NDM_F16, NDM_F32},
                                      {NDM_F32, NDM_F32}, {NDM_F32, NDM_BF16},  {NDM_F64, NDM_F64},
                                      {NDM_F32, NDM_F64}};
    ndmi_cast cast = casts[rng_below(r, sizeof casts / sizeof *casts)];
    ndm_view view = {.dtype = cast.to};
    ndmi_operand table, source;
    int64_t picks = rng_between(r, 2, INT64_C(2) << rng_between(r, 12, 30));
    int64_t rows = rng_one_in(r, 3) ? rng_between(r, picks / 2, 2 * picks) : picks;
    int64_t step = rng_between(r, 1, 3);
    draw_shape(r, &view, (int)rng_between(r, 1, 4), INT64_C(2) << rng_below(r, 13));
    draw_operand(r, &table, &view, rng_below(r, REPEATED));
    view.dtype = cast.from;
    draw_operand(r, &source, &view, rng_below(r, REPEATED));
    row->rank = 0;
    for (int k = 0; k < view.rank; k++)
        ndmi_layout_push(
            row, (ndmi_axis){view.shape[k], {table.strides[k], source.strides[k] * rows * step}});
    ndmi_layout_sort(row, NDMI_DST);
    ndmi_layout_merge(row);
    ndmi_fold_kind kind = ndmi_cuda_fold_kind(cast);
    int32_t word = kind == NDMI_FOLD_ANY ? 8 : 4;
    *whole = (ndmi_fold_job){
        .dst = table.data,
        .src = source.data + (INT64_C(1) << 56),
        .unit = {0, step * ndmi_width(cast.from)},
        .fold = {cast, NDM_SUM, kind},
        .runs.list = {.count = (uint32_t)picks, .target_bytes = word, .value_bytes = word}};
    return rows;
}

/* Returns whether the last part of an axis was shorter than the others. */
static bool check_strips(rng *r, const ndmi_fold_job *whole, const ndmi_layout *row, int64_t rows)
{
    int64_t picks = whole->runs.list.count, pick = rng_between(r, 0, rows - 1);
    int64_t width = ndmi_width(whole->fold.cast.from);
    ndmi_packing packing = {.memory = whole->dst + (INT64_C(1) << 40), .rows = rows};
    REQUIRE(ndmi_cuda_plan_packing(&packing, whole, row));
    int64_t sort_bytes = (4 * whole->runs.list.value_bytes + 1) * picks;
    int64_t room = 48 * picks + (64 << 20) - sort_bytes, count = ndmi_layout_count(&packing.strips);
    REQUIRE(packing.bytes <= room);
    REQUIRE(count <= 1 + 4 * ndmi_layout_count(row) * width / (room / rows));
    uint64_t folded = 0;
    for (int64_t number = 0; number < count; number++) {
        ndmi_fold_job job;
        ndmi_copy_plan copy;
        REQUIRE(ndmi_cuda_plan_strip(&job, &copy, &packing, whole, number) == NDM_OK);
        int64_t bytes = ndmi_layout_count(&copy.layout) * width;
        REQUIRE(copy.cast.from == whole->fold.cast.from && copy.cast.to == copy.cast.from);
        REQUIRE(copy.dst == packing.memory && bytes <= packing.bytes);
        REQUIRE(job.src_begin == copy.dst && job.src_end == copy.dst + bytes);
        folded += follow_strip(&job, &copy, pick);
    }
    REQUIRE(folded == follow_row(whole, row, pick));
    return packing.last_part < packing.strip.axis[packing.strip.rank - 1].extent;
}

int main(void)
{
    int uneven = 0;
    for (plan_number = 0; plan_number < PLANS; plan_number++) {
        rng r = rng_stream(0, (uint64_t)plan_number);
        ndmi_fold_job whole;
        ndmi_layout row;
        int64_t rows = draw_sum(&r, &whole, &row);
        uneven += check_strips(&r, &whole, &row, rows);
    }
    REQUIRE(uneven > PLANS / 10);
    printf("ok 1 - strips fold each element once, within their room\n1..1\n");
    return 0;
}
