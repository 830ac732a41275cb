// ndm_index_dot. A team of threads takes one entry, and each of them has a few
// neighbouring partial sums, so that it loads them as one vector.
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/fused/params.h"
#include "kernels/cuda/scatter/reducer.cuh"

namespace
{

constexpr int OWN = NDMI_DOT_PARTIALS / NDMI_DOT_TEAM;
static_assert(OWN == 4, "a thread adds its own sums as two pairs");

template <int W> using Number = std::conditional_t<W == 8, double, float>;

// Elements past the row's end are +0. Their products change no sum, since none is ever -0.
template <int W>
NDMI_DEVICE_INLINE void load_numbers(const ndmi_cuda_dot_params &params, const char *row,
                                     int64_t step, int64_t first, Number<W> (&number)[OWN])
{
    constexpr int PER_VECTOR = W == 8 ? 2 : OWN;
    Bits<W> bits[OWN];
    if (params.loads_vectors) {
#pragma unroll
        for (int at = 0; at < OWN; at += PER_VECTOR) {
            auto vector = Vector<W, PER_VECTOR>::load(row + (first + at) * W);
#pragma unroll
            for (int k = 0; k < PER_VECTOR; k++)
                bits[at + k] = vector[k];
        }
    } else {
#pragma unroll
        for (int k = 0; k < OWN; k++)
            bits[k] =
                first + k < params.plan.length ? load_aligned<W>(row + (first + k) * step) : 0;
    }
#pragma unroll
    for (int k = 0; k < OWN; k++) {
        if constexpr (W == 2)
            bits[k] = params.plan.cast.from == NDM_F16 ? widen_f16(bits[k]) : bits[k] << 16;
        number[k] = as_float(bits[k]);
    }
}

NDMI_DEVICE_INLINE void store_total(ndmi_cast cast, char *address, double total)
{
    auto bits = static_cast<uint64_t>(__double_as_longlong(total));
    store_aligned<8>(address, settle_sum(bits, cast.saturate));
}

NDMI_DEVICE_INLINE void store_total(ndmi_cast cast, char *address, float total)
{
    uint32_t bits = settle_sum(as_bits(total), cast.saturate);
    if (cast.to == NDM_F32)
        store_aligned<4>(address, bits);
    else
        store_aligned<2>(address,
                         Widths<4, 2, true>::convert({NDM_F32, cast.to, cast.saturate}, bits));
}

__device__ __noinline__ void report_entry(const ndmi_cuda_dot_params &params, int64_t entry)
{
    report_fault(params.log, entry, ndmi_dot_fault(&params.plan, entry));
}

NDMI_DEVICE_INLINE int64_t row_of(const ndmi_dot_side &side, int64_t entry)
{
    uint64_t value[1];
    load_integers(side.index.data, side.index.dtype, value,
                  [&](int) { return entry * side.index.step; });
    return resolve(side.rule, value[0]);
}

template <int W>
__global__ void __launch_bounds__(THREADS)
    dot_kernel(const __grid_constant__ ndmi_cuda_dot_params params)
{
    const ndmi_dot_plan &plan = params.plan;
    const ndmi_dot_side &a = plan.side[0], &b = plan.side[1];
    int member = static_cast<int>(threadIdx.x % NDMI_DOT_TEAM);
    // Teams past the end repeat the last entry, so that whole warps can shuffle.
    int64_t team = first_item<1>() / NDMI_DOT_TEAM, entry = min(team, plan.entries - 1);
    int64_t a_row = row_of(a, entry), b_row = row_of(b, entry);
    int64_t length = a_row >= 0 && b_row >= 0 ? plan.length : 0;
    bool leads = member == 0 && team == entry;
    const char *a_line = a.rows + a_row * a.row_stride, *b_line = b.rows + b_row * b.row_stride;
    for (int64_t head = 0; plan.dst && head < plan.heads; head++) {
        Number<W> sum[OWN] = {};
#pragma unroll 2
        for (int64_t first = member * OWN; first < length; first += NDMI_DOT_PARTIALS) {
            Number<W> x[OWN], y[OWN];
            load_numbers<W>(params, a_line, a.step, first, x);
            load_numbers<W>(params, b_line, b.step, first, y);
#pragma unroll
            for (int k = 0; k < OWN; k++)
                sum[k] += x[k] * y[k];
        }
        Number<W> total = (sum[0] + sum[1]) + (sum[2] + sum[3]);
        for (int distance = 1; distance < NDMI_DOT_TEAM; distance *= 2)
            total += __shfl_xor_sync(ALL_LANES, total, distance);
        if (leads)
            store_total(plan.cast, plan.dst + entry * plan.entry_stride + head * plan.head_stride,
                        total);
        a_line += a.head_stride;
        b_line += b.head_stride;
    }
    if (leads && (a_row == NDMI_BAD || b_row == NDMI_BAD))
        report_entry(params, entry);
}

} // namespace

cudaError_t ndmi_launch_dot(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_cuda_dot_params>(launch);
    int width = ndmi_width(params.plan.cast.from);
    return start(width == 2   ? dot_kernel<2>
                 : width == 4 ? dot_kernel<4>
                              : dot_kernel<8>,
                 params, launch, stream);
}
