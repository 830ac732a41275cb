// Finds the last entry that names each row, which is the one that an assignment keeps:
//
//     last[key[e]] = max(last[key[e]], e)          e.g. index (65536,) into 50000 rows
//     coordinates[e] = last[key[e]] == e ? index[e] : skipped
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/scatter/params.h"

namespace
{

constexpr int UNROLL = NDMI_LAST_WRITER_UNROLL;

template <class Word> NDMI_DEVICE_INLINE Word peek(const Word *word)
{
    return *static_cast<const volatile Word *>(word);
}

// Takes a slot for the key, unless it has one. A hash table is at most half full.
template <class Word>
NDMI_DEVICE_INLINE Word *slot_of(const ndmi_last_writer_params &params, uint64_t key)
{
    Word *words = static_cast<Word *>(params.slots), mark = static_cast<Word>(key + 1);
    if (!params.hashes)
        return words + key;
    uint64_t mixed = (key + 1) * 0x9E3779B97F4A7C15;
    uint64_t slot = __umul64hi((mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15, params.slot_count);
    for (;; slot = slot + 1 < params.slot_count ? slot + 1 : 0) {
        Word holder = peek(words + 2 * slot + 1);
        if (holder == 0)
            holder = atomicCAS(words + 2 * slot + 1, Word{0}, mark);
        if (holder == 0 || holder == mark)
            return words + 2 * slot;
    }
}

// Blocks start from the end, so most entries of a hot key see that they have lost, and need no
// atomic.
template <class Word, bool DECIDES>
__global__ void __launch_bounds__(THREADS)
    last_writer_kernel(const __grid_constant__ ndmi_last_writer_params params)
{
    const ndmi_keys &keys = params.keys;
    int64_t first = int64_t{gridDim.x - 1 - blockIdx.x} * (THREADS * UNROLL) + threadIdx.x;
    Items<UNROLL, 3> items(keys.entries, first);
    Coordinates<UNROLL> coordinate(keys.index, keys.entries, items.offset, first);
    bool failed = DECIDES && found_bad(keys.index.any_bad);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Word entry = static_cast<Word>(first + u * THREADS);
        bool last = false;
        if (coordinate[u] >= 0 && !failed) {
            Word *rival = slot_of<Word>(params, keys.first + items.offset[u][NDMI_DST] +
                                                    coordinate[u] * keys.step);
            if (DECIDES)
                last = *rival == entry;
            else if (peek(rival) < entry)
                atomicMax(rival, entry);
        }
        if (DECIDES && items.exists(u))
            params.coordinates[entry] = last ? coordinate[u] : NDMI_SKIPPED;
    }
    if (!DECIDES)
        coordinate.report(keys.index, keys.entries, first);
}

template <class Word> auto kernel_for(const ndmi_launch *launch)
{
    return launch->kernel == NDMI_CUDA_KEEP_LAST_WRITERS ? last_writer_kernel<Word, true>
                                                         : last_writer_kernel<Word, false>;
}

} // namespace

cudaError_t ndmi_launch_last_writers(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_last_writer_params>(launch);
    return start(params.word_bytes == 4 ? kernel_for<unsigned>(launch)
                                        : kernel_for<unsigned long long>(launch),
                 params, launch, stream);
}
