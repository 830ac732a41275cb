#include "kernels/cpu/index.h"
#include "kernels/cpu/line.h"

void ndmi_cpu_list_updates(void *job, int64_t begin, int64_t end)
{
    ndmi_cpu_write_job *write = job;
    const ndmi_write_plan *plan = write->plan;
    int64_t lane_start = begin / plan->lane_length * plan->io.rule.extent;
    int64_t left_in_lane = plan->lane_length - begin % plan->lane_length;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &plan->updates, begin, end); walk.length; ndmi_walk_next(&walk)) {
        for (int64_t k = 0; k < walk.length; k++) {
            int64_t coordinate = ndmi_cpu_resolve(&plan->io, &walk, k, &write->first_bad);
            write->updates[walk.number + k] =
                (ndmi_cpu_update){coordinate < 0 ? write->target_count : lane_start + coordinate,
                                  walk.offset[NDMI_SRC] + k * walk.step[NDMI_SRC]};
            if (--left_in_lane == 0) {
                lane_start += plan->io.rule.extent;
                left_in_lane = plan->lane_length;
            }
        }
    }
}

/* A line of one target's row, and all the updates to that target, in order. */
typedef struct target_line {
    char *dst;
    const char *src; /* an update's src_offset counts from here */
    const int64_t *step;
    int64_t length;
    const ndmi_cpu_update *first, *end;
} target_line;

static void assign_line(const target_line *line, ndmi_cast cast)
{
    ndmi_cast_line(line->dst, line->step[NDMI_DST], line->src + line->end[-1].src_offset,
                   line->step[NDMI_SRC], line->length, cast);
}

NDMI_INLINE void add_each(int32_t dtype, char *restrict sums, const char *restrict terms,
                          int64_t count)
{
    int width = ndmi_width(dtype);
    for (int64_t k = 0; k < count; k++) {
        uint64_t a = load_bits(sums + k * width, width), b = load_bits(terms + k * width, width);
        uint64_t sum = a + b;
        if (dtype == NDM_BOOL)
            sum = (a | b) != 0;
        else if (dtype == NDM_F32)
            sum = bits_of_f32(f32_of((uint32_t)a) + f32_of((uint32_t)b));
        else if (dtype == NDM_F64)
            sum = bits_of_f64(f64_of(a) + f64_of(b));
        store_bits(sums + k * width, width, sum);
    }
}

static void add_scalars(int32_t dtype, char *restrict sums, const char *restrict terms,
                        int64_t count)
{
    switch (dtype) {
    case NDM_BOOL: add_each(NDM_BOOL, sums, terms, count); break;
    case NDM_I8:
    case NDM_U8: add_each(NDM_U8, sums, terms, count); break;
    case NDM_I16:
    case NDM_U16: add_each(NDM_U16, sums, terms, count); break;
    case NDM_I32:
    case NDM_U32: add_each(NDM_U32, sums, terms, count); break;
    case NDM_F32: add_each(NDM_F32, sums, terms, count); break;
    case NDM_F64: add_each(NDM_F64, sums, terms, count); break;
    default: add_each(NDM_U64, sums, terms, count);
    }
}

/* Makes every sum that will be stored as a NaN the positive quiet one, and saturates. */
static void settle_sums(int32_t dst_dtype, char *sums, int64_t count, bool saturate)
{
    if (ndmi_part(dst_dtype) == NDM_F64) {
        for (int64_t k = 0; k < count; k++) {
            uint64_t bits = load_bits(sums + 8 * k, 8);
            bool nan = (bits & ~F64_SIGN) > F64_INFINITY;
            store_bits(sums + 8 * k, 8, nan ? F64_NAN : settle_f64(bits, saturate));
        }
        return;
    }
    /* f8e4m3 has no infinity: whatever rounds past 448 becomes NaN. */
    uint32_t last_number = dst_dtype == NDM_F8E4M3 && !saturate ? bits_of_f32(464) : F32_INFINITY;
    for (int64_t k = 0; k < count; k++) {
        uint32_t bits = (uint32_t)load_bits(sums + 4 * k, 4);
        bool nan = (bits & ~F32_SIGN) > last_number;
        store_bits(sums + 4 * k, 4, nan ? F32_NAN : settle_f32(bits, saturate));
    }
}

static void add_chunk(const target_line *line, ndmi_cast cast, int64_t start, int64_t length)
{
    int32_t accumulator = ndmi_accumulator(cast.to);
    int width = ndmi_width(accumulator);
    bool floats = ndmi_is_float(accumulator);
    int64_t scalars = ndmi_is_complex(accumulator) ? 2 * length : length;
    int64_t dst_step = line->step[NDMI_DST], src_step = line->step[NDMI_SRC];
    bool ready = cast.from == accumulator && (src_step == width || length == 1);
    char *dst = line->dst + start * dst_step;
    ndmi_chunk sums, terms;

    ndmi_cast_line(sums.bytes, width, dst, dst_step, length,
                   (ndmi_cast){cast.to, accumulator, false});
    for (const ndmi_cpu_update *update = line->first; update < line->end; update++) {
        const char *src = line->src + update->src_offset + start * src_step;
        if (!ready)
            ndmi_cast_line(terms.bytes, width, src, src_step, length,
                           (ndmi_cast){cast.from, accumulator, cast.saturate && !floats});
        add_scalars(ndmi_part(accumulator), sums.bytes, ready ? src : terms.bytes, scalars);
    }
    if (floats)
        settle_sums(cast.to, sums.bytes, scalars, cast.saturate);
    ndmi_cast_line(dst, dst_step, sums.bytes, width, length,
                   (ndmi_cast){accumulator, cast.to, cast.saturate});
}

static void add_line(const target_line *line, ndmi_cast cast)
{
    for (int64_t start = 0; start < line->length; start += NDMI_CHUNK)
        add_chunk(line, cast, start, ndmi_min(line->length - start, NDMI_CHUNK));
}

static void each_target_line(const ndmi_cpu_write_job *job, int64_t begin, int64_t end,
                             void (*apply)(const target_line *, ndmi_cast))
{
    const ndmi_write_plan *plan = job->plan;
    const ndmi_cpu_update *updates = job->updates;
    int64_t row_length = ndmi_layout_count(&plan->row);
    while (begin > 0 && begin < end && updates[begin - 1].target == updates[begin].target)
        begin++;
    while (begin < end && updates[begin].target < job->target_count) {
        int64_t next = begin + 1, target[NDMI_ROLES];
        while (next < job->update_count && updates[next].target == updates[begin].target)
            next++;
        ndmi_layout_offsets(&plan->targets, updates[begin].target, target);
        ndmi_walk walk;
        for (ndmi_walk_start(&walk, &plan->row, 0, row_length); walk.length; ndmi_walk_next(&walk))
            apply(&(target_line){plan->io.dst + target[NDMI_DST] + walk.offset[NDMI_DST],
                                 plan->io.src + walk.offset[NDMI_SRC], walk.step, walk.length,
                                 updates + begin, updates + next},
                  plan->io.cast);
        begin = next;
    }
}

void ndmi_cpu_assign(void *job, int64_t begin, int64_t end)
{
    each_target_line(job, begin, end, assign_line);
}

void ndmi_cpu_add(void *job, int64_t begin, int64_t end)
{
    each_target_line(job, begin, end, add_line);
}
