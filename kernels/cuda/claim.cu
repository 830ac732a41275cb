// Finds each target's last pick, which is the one that an assignment keeps. No sort is needed.
#include "kernels/cuda/index.cuh"

namespace
{

using Word = unsigned long long;
constexpr int UNROLL = 2;

NDMI_DEVICE_INLINE Word peek(const Word *word) { return *static_cast<const volatile Word *>(word); }

// Takes a slot for the target, unless it has one. The table is at most half full.
NDMI_DEVICE_INLINE uint64_t slot_of(const ndmi_claim_job &job, uint64_t target)
{
    if (!job.holders)
        return target;
    Word mark = target + 1, mixed = mark * 0x9E3779B97F4A7C15;
    uint64_t slot = __umul64hi((mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15, job.slots);
    for (;; slot = slot + 1 < job.slots ? slot + 1 : 0) {
        Word holder = peek(job.holders + slot);
        if (holder == 0)
            holder = atomicCAS(job.holders + slot, 0ULL, mark);
        if (holder == 0 || holder == mark)
            return slot;
    }
}

// Blocks start from the end, so most picks of a hot target see that they have lost, and need no
// atomic.
template <bool DECIDES>
__global__ void __launch_bounds__(THREADS) claim_kernel(const __grid_constant__ ndmi_claim_job job)
{
    const ndmi_targets &targets = job.targets;
    int64_t first = int64_t{gridDim.x - 1 - blockIdx.x} * (THREADS * UNROLL) + threadIdx.x;
    Items<UNROLL, 3> items(targets.picks, first);
    Coordinates<UNROLL> coordinate(targets.index, targets.picks, items.offset, first);
    bool failed = DECIDES && found_bad(targets.index.any_bad);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Word pick = first + u * THREADS;
        bool last = false;
        if (coordinate[u] >= 0 && !failed) {
            Word *rival =
                job.last_picks +
                slot_of(job, target_of(targets, items.offset[u][NDMI_DST], coordinate[u]));
            if (DECIDES)
                last = *rival == pick;
            else if (peek(rival) < pick)
                atomicMax(rival, pick);
        }
        if (DECIDES && items.exists(u))
            job.coordinates[pick] = last ? coordinate[u] : NDMI_SKIPPED;
    }
    if (!DECIDES)
        coordinate.report(targets.index, targets.picks, first);
}

} // namespace

cudaError_t ndmi_launch_claims(const ndmi_claim_job *job, cudaStream_t stream)
{
    int64_t count = job->targets.picks.count;
    cudaError_t error = launch(claim_kernel<false>, job, count, UNROLL, stream);
    return error ? error : launch(claim_kernel<true>, job, count, UNROLL, stream);
}
