// Finds each target's last pick, which is the one that an assignment keeps. No sort is needed.
#include "kernels/cuda/index.cuh"

namespace
{

constexpr int UNROLL = 2;

template <class Word> NDMI_DEVICE_INLINE Word peek(const Word *word)
{
    return *static_cast<const volatile Word *>(word);
}

// Takes a slot for the target, unless it has one. A hash table is at most half full.
template <class Word> NDMI_DEVICE_INLINE Word *slot_of(const ndmi_claim_job &job, uint64_t target)
{
    Word *words = static_cast<Word *>(job.slots), mark = static_cast<Word>(target + 1);
    if (!job.hashes)
        return words + target;
    uint64_t mixed = (target + 1) * 0x9E3779B97F4A7C15;
    uint64_t slot = __umul64hi((mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15, job.slot_count);
    for (;; slot = slot + 1 < job.slot_count ? slot + 1 : 0) {
        Word holder = peek(words + 2 * slot + 1);
        if (holder == 0)
            holder = atomicCAS(words + 2 * slot + 1, Word{0}, mark);
        if (holder == 0 || holder == mark)
            return words + 2 * slot;
    }
}

// Blocks start from the end, so most picks of a hot target see that they have lost, and need no
// atomic.
template <class Word, bool DECIDES>
__global__ void __launch_bounds__(THREADS) claim_kernel(const __grid_constant__ ndmi_claim_job job)
{
    const ndmi_targets &targets = job.targets;
    int64_t first = int64_t{gridDim.x - 1 - blockIdx.x} * (THREADS * UNROLL) + threadIdx.x;
    Items<UNROLL, 3> items(targets.picks, first);
    Coordinates<UNROLL> coordinate(targets.index, targets.picks, items.offset, first);
    bool failed = DECIDES && found_bad(targets.index.any_bad);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Word pick = static_cast<Word>(first + u * THREADS);
        bool last = false;
        if (coordinate[u] >= 0 && !failed) {
            Word *rival =
                slot_of<Word>(job, target_of(targets, items.offset[u][NDMI_DST], coordinate[u]));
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

template <class Word> cudaError_t launch_both(const ndmi_claim_job *job, cudaStream_t stream)
{
    int64_t count = job->targets.picks.count;
    cudaError_t error = launch(claim_kernel<Word, false>, job, count, UNROLL, stream);
    return error ? error : launch(claim_kernel<Word, true>, job, count, UNROLL, stream);
}

} // namespace

cudaError_t ndmi_launch_claims(const ndmi_claim_job *job, cudaStream_t stream)
{
    return job->word_bytes == 4 ? launch_both<unsigned>(job, stream)
                                : launch_both<unsigned long long>(job, stream);
}
