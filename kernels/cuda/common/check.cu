// Checks an index without moving anything, ahead of a kernel that writes as it reads the index:
//
//     verdict = any index[e] is out of range          e.g. index (4096, 2048)
#include "kernels/cuda/common/index.cuh"

namespace
{

constexpr int UNROLL = NDMI_CHECK_UNROLL;

// Most indices are dense, and so one axis.
struct SmallParams {
    using Calculator = SmallCalculator<ndmi_index_calculator, 1>;
    ndmi_index_source index;
    uint8_t *verdicts;
    char *filled;
    int64_t filled_bytes;
    uint64_t pattern;
    Calculator calc;
};

template <class Params, int U>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 4) check_kernel(const __grid_constant__ Params params)
{
    admit_later_work();
    int64_t all_threads = int64_t{gridDim.x} * THREADS;
    for (int64_t at = 16 * first_item<1>(); at < params.filled_bytes; at += 16 * all_threads)
        store_aligned<16>(params.filled + at, {params.pattern, params.pattern});
    bool bad = false;
    for (int64_t first = first_item<U>(); first < params.calc.count; first += U * all_threads) {
        Items<U, 3> items(params.calc, first);
        Coordinates<U> coordinates(params.index, params.calc, items.offset, first);
        coordinates.report(params.index, params.calc, first);
        bad |= coordinates.bad != 0;
    }
    if (params.verdicts)
        leave_verdict(params.verdicts, __syncthreads_or(bad) != 0);
}

__global__ void seal_kernel(const ndmi_fault_log log) { seal_open_report(log); }

} // namespace

cudaError_t ndmi_launch_check(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_check_params>(launch);
    if (!SmallParams::Calculator::holds(params.calc))
        return start(check_kernel<ndmi_check_params, UNROLL / 2>, params, launch, stream);
    SmallParams small = {params.index,   params.verdicts,
                         params.filled,  params.filled_bytes,
                         params.pattern, SmallParams::Calculator::of(params.calc)};
    return start(check_kernel<SmallParams, UNROLL>, small, launch, stream);
}

cudaError_t ndmi_launch_seal(const ndmi_launch *launch, cudaStream_t stream)
{
    return start(seal_kernel, params_of<ndmi_fault_log>(launch), launch, stream);
}
