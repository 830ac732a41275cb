/* Prepares, checks and times a scaled cast. */
#include "tools/bench/bench.h"
#include "tools/verify/oracle/oracle.h"
#include "tools/verify/oracle/random.h"

#include <math.h>
#include <stdlib.h>

enum { SAMPLES = 8, SAMPLE_VALUES = 1 << 15, LARGEST_SAMPLED_BLOCK = 1 << 20 };
enum { OUTLIER_STEP = 4099, PEAK = 200, ALIGNMENT = 4096 };

static const ndm_view *values_of(const op_call *call)
{
    return &call->view[call->kind == OP_QUANTIZE ? SCALED_SRC : DST];
}

static int64_t block_extent(const op_call *call, int axis)
{
    int64_t block = call->scaling.block[axis];
    return block == NDM_WHOLE_AXIS ? values_of(call)->shape[axis] : block;
}

/* Every view lies at `base`, and covers a whole array. */
static bool shape_call(bench_rig *rig, const bench_case *c, void *base, op_call *call)
{
    int64_t bytes[OPERANDS], grid[NDM_MAX_RANK];
    if (!bench_ok(rig, bench_shape_call(c, base, call, bytes)))
        return false;
    ndm_view *view = call->view;
    view[SCALED_SRC] = view[SRC];
    call->options.flags = NDM_ASYNC;
    call->scaling = (ndm_scaling){.rule = c->scaling.rule, .apply = c->scaling.apply};
    call->has_zero = c->scaling.zero;
    call->has_tensor_scale = c->scaling.tensor_scale;
    int rank = bench_parse_numbers(c->scaling.block, call->scaling.block);
    for (int k = 0; k < rank; k++)
        grid[k] = (values_of(call)->shape[k] - 1) / block_extent(call, k) + 1;
    view[TENSOR_SCALE] = (ndm_view){.data = base, .dtype = NDM_F32};
    return bench_ok(rig, ndm_view_wrap(&view[SCALES], base, c->scaling.scales, rank, grid,
                                       NDM_ROW_MAJOR)) &&
           bench_ok(rig, ndm_view_wrap(&view[ZERO], base, NDM_F32, rank, grid, NDM_ROW_MAJOR));
}

/* All operands share the destination's pool, since the random data must stay as it is. */
static bool place_operands(bench_rig *rig, op_call *call)
{
    int64_t start[SCALED_OPERANDS + 1] = {0};
    for (int k = 0; k < SCALED_OPERANDS; k++)
        start[k + 1] = start[k] + (view_bytes(&call->view[k]) / ALIGNMENT + 1) * ALIGNMENT;
    if (!bench_reserve_random(rig, view_bytes(values_of(call))) ||
        !bench_reserve_own(rig, DST, start[SCALED_OPERANDS]))
        return false;
    for (int k = 0; k < SCALED_OPERANDS; k++) {
        ndm_view place = bench_own_bytes(rig, rig->own[DST].data + start[k], 0);
        call->view[k].data = place.data;
        call->view[k].memory = place.memory;
        call->view[k].device = place.device;
    }
    return true;
}

/* Every step-th element of an operand's array gets the random data, read as `dtype`. */
static bool randomize(bench_rig *rig, const ndm_view *view, int32_t dtype, int64_t step)
{
    int64_t count = ndm_view_count(view) / step;
    ndm_view dst = bench_own_bytes(rig, view->data, count),
             src = bench_own_bytes(rig, rig->own[SRC].data, count);
    dst.dtype = view->dtype;
    dst.strides[0] = step;
    src.dtype = dtype;
    return bench_copy(rig, dst, src);
}

static bool store(bench_rig *rig, ndm_view view, int64_t position, float value)
{
    view.data = (char *)view.data + position * bytes_of(view.dtype);
    view.rank = 0;
    return bench_ok(rig,
                    ndm_fill(rig->ctx, &view, &(ndm_view){.data = &value, .dtype = NDM_F32}, NULL));
}

/* Without outliers, all large blocks would have one scale, and a wrong block's would pass. The last
 * value is larger than all the others. */
static bool draw_values(bench_rig *rig, const op_call *call)
{
    const ndm_view *values = values_of(call);
    return randomize(rig, values, values->dtype, 1) &&
           randomize(rig, values, NDM_I8, OUTLIER_STEP) &&
           store(rig, *values, ndm_view_count(values) - 1, PEAK) &&
           store(rig, call->view[TENSOR_SCALE], 0, PEAK / (6.0F * 448));
}

static bool draw_inputs(bench_rig *rig, const op_call *call)
{
    const ndm_view *view = call->view;
    if (call->has_zero)
        return randomize(rig, &view[SCALED_SRC], view[SCALED_SRC].dtype, 1) &&
               randomize(rig, &view[SCALES], NDM_F32, 1) && randomize(rig, &view[ZERO], NDM_U8, 1);
    if (!draw_values(rig, call))
        return false;
    /* Random bytes would be codes and scales with NaNs among them. */
    op_call inverse = *call;
    inverse.kind = OP_QUANTIZE;
    inverse.view[DST] = view[SCALED_SRC];
    inverse.view[SCALED_SRC] = view[DST];
    return call->kind == OP_QUANTIZE || bench_call(rig, &inverse);
}

static bool poison_outputs(bench_rig *rig, const op_call *call)
{
    for (int k = 0; k < op_output_count(call); k++) {
        ndm_view memory = bench_own_bytes(rig, call->view[k].data, view_bytes(&call->view[k]));
        if (!bench_poison(rig, &memory))
            return false;
    }
    return true;
}

/* Keeps the values from `first` to `end` along an axis, and their blocks' scales. */
static bool narrow_axis(bench_rig *rig, op_call *call, int axis, int64_t first, int64_t end)
{
    int64_t block = block_extent(call, axis);
    for (int k = 0; k < TENSOR_SCALE; k++) {
        ndm_view *view = &call->view[k];
        bool in_pairs = view->dtype == NDM_F4E2M1X2 && axis == view->rank - 1;
        int64_t each = k == SCALES || k == ZERO ? block : 1 + in_pairs;
        if (!bench_ok(rig, ndm_view_slice(view, view, axis, first / each, (end - 1) / each + 1, 1)))
            return false;
    }
    return true;
}

/* Keeps a box of whole blocks: the first, the last, or one anywhere. Of a block that is too large
 * for the oracle it keeps a part. Only a whole tensor's is computed, and its largest value is
 * known. */
static bool narrow(bench_rig *rig, op_call *call, int sample)
{
    const ndm_view *values = values_of(call);
    double volume = (double)ndm_view_count(values) / (double)ndm_view_count(&call->view[SCALES]);
    bool in_part = volume > LARGEST_SAMPLED_BLOCK;
    double side = fmax(2, pow(SAMPLE_VALUES / (in_part ? 1 : volume), 1.0 / values->rank));
    rng r = rng_stream(0, (uint64_t)sample);
    call->scaling.least = in_part ? PEAK : 0;
    for (int axis = 0; axis < values->rank; axis++) {
        int64_t extent = values->shape[axis], unit = in_part ? 1 : block_extent(call, axis);
        int64_t units = (extent - 1) / unit + 1, kept = (int64_t)fmin(side, (double)units);
        int64_t first = sample < 2 ? sample * (units - kept) : rng_between(&r, 0, units - kept);
        if (!narrow_axis(rig, call, axis, first * unit, (first + kept) * unit))
            return false;
    }
    return true;
}

/* Points the view at new, dense memory on the host. An input keeps its elements. */
static bool to_host(bench_rig *rig, ndm_view *view, bool is_input, void **memory)
{
    ndm_view own = *view;
    if (!(*memory = calloc(1, (size_t)view_bytes(view))))
        return BENCH_FAIL(rig, "out of host memory for the check");
    return bench_ok(rig,
                    ndm_view_wrap(view, *memory, own.dtype, own.rank, own.shape, NDM_ROW_MAJOR)) &&
           (!is_input || bench_copy(rig, *view, own));
}

static bool check_sample(bench_rig *rig, op_call call, int sample)
{
    void *memory[SCALED_OPERANDS] = {0};
    bool right = narrow(rig, &call, sample);
    op_call mirror = call;
    for (int k = 0; right && k < SCALED_OPERANDS; k++)
        right = to_host(rig, &mirror.view[k], k >= op_output_count(&call), &memory[k]);
    if (right)
        oracle_run(&mirror);
    for (int k = 0; right && k < op_output_count(&call); k++)
        right = bench_compare(rig, &call.view[k], &mirror.view[k]);
    for (int k = 0; k < SCALED_OPERANDS; k++)
        free(memory[k]);
    return right;
}

bool bench_measure_scaled(bench_rig *rig, const bench_case *c, bench_result *result)
{
    op_call call;
    if (!bench_reserve_random(rig, 1) || !shape_call(rig, c, rig->random.data, &call) ||
        !place_operands(rig, &call) || !draw_inputs(rig, &call) || !poison_outputs(rig, &call) ||
        !bench_first_step(rig, bench_call, &call, &result->kernel))
        return false;
    for (int sample = 0; sample < SAMPLES; sample++)
        if (!check_sample(rig, call, sample))
            return false;
    result->bytes = 0;
    for (int k = 0; k < SCALED_OPERANDS; k++)
        result->bytes += op_omits(&call, k) ? 0 : view_bytes(&call.view[k]);
    return bench_time_case(rig, c, bench_call, &call, &result->us);
}
