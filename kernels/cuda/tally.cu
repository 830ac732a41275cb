// Sums of integers in any layout, by atomics. Those of one element queue, so a block first combines
// what it can in a small table, whose slots go to the targets that come first: mostly the hot ones.
#include "kernels/cuda/tally.cuh"

namespace
{

constexpr int UNROLL = NDMI_TALLY_BATCH / THREADS, SLOTS = 2 * THREADS;
using Tag = unsigned long long; // an element's address; 0 while the slot is free

template <int W> struct Combined {
    Tag tags[SLOTS];
    Bits<W> sums[SLOTS];

    // Neighbouring elements get neighbouring slots, so that their atomics still travel together.
    NDMI_DEVICE_INLINE bool takes(char *element, Bits<W> term)
    {
        Tag tag = reinterpret_cast<Tag>(element);
        uint32_t number = static_cast<uint32_t>(tag / W);
        uint32_t slot = (number + (number / SLOTS * 0x9E3779B1 >> 20)) % SLOTS;
        Tag holder = *static_cast<volatile Tag *>(&tags[slot]);
        if (holder == 0)
            holder = atomicCAS(&tags[slot], Tag{0}, tag);
        if (holder != 0 && holder != tag)
            return false;
        add_in_shared(&sums[slot], term);
        return true;
    }
};

// Adds to one element of a word. The old word shows what that carried into the next element, or
// borrowed from it, which is then put right in the same way.
template <int W> NDMI_DEVICE_INLINE void add_packed(char *element, uint32_t term)
{
    auto *word = reinterpret_cast<unsigned *>(element - misalignment<4>(element));
    __builtin_assume(__isGlobal(word));
    uint32_t owed = uint32_t{static_cast<Stored<W>>(term)} << 8 * misalignment<4>(element);
    while (owed) {
        int shift = (__ffs(owed) - 1) / (8 * W) * (8 * W);
        uint32_t step = static_cast<uint32_t>(as_signed<W>(owed >> shift)) << shift;
        uint32_t old = atomicAdd(word, step);
        owed = subtract_elements<W>(owed, subtract_elements<W>(old + step, old));
    }
}

template <int W> NDMI_DEVICE_INLINE void add(char *element, Bits<W> term)
{
    if constexpr (W < 4)
        add_packed<W>(element, term);
    else
        add_in_global(element, term);
}

// Returns whether an index is bad.
template <int W, class Job>
NDMI_DEVICE_INLINE bool add_items(const Job &job, Combined<W> &combined,
                                  Whole<decltype(job.nest)> first)
{
    using Int = decltype(first);
    const ndmi_tally &tally = job.tally;
    const ndmi_hop &hop = tally.hop;
    Items<UNROLL, 3, Int> items(job.nest, first);
    Bits<W> term[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        term[u] = load_once<W>(hop.src + items.offset[u][NDMI_SRC]);
    Coordinates<UNROLL, Int> coordinate(hop.index, job.nest, items.offset, first);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        Int place = coordinate[u] - static_cast<Int>(tally.lowest);
        char *element = hop.dst + items.offset[u][NDMI_DST] +
                        int64_t{coordinate[u]} * static_cast<Int>(hop.table_stride);
        term[u] = tally.verdicts.undoes ? 0 - term[u] : term[u];
        if (place >= 0 && place < static_cast<Int>(tally.window) &&
            !(tally.combines && combined.takes(element, term[u])))
            add<W>(element, term[u]);
    }
    return coordinate.bad;
}

template <int W, class Job>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, std::is_same_v<Job, ndmi_tally_job> ? 6 : 8)
    tally_kernel(const __grid_constant__ Job job)
{
    using Int = Whole<decltype(job.nest)>;
    const ndmi_tally &tally = job.tally;
    auto &combined = *shared_array<Combined<W>>(0);
    bool bad = false;
    if (!start_tally(tally.verdicts) || found_bad(tally.found_bad))
        return;
    for (uint32_t block = blockIdx.x; block < tally.verdicts.blocks; block += gridDim.x) {
#pragma unroll
        for (int k = 0; k < SLOTS; k += THREADS)
            combined.tags[k + threadIdx.x] = combined.sums[k + threadIdx.x] = 0;
        __syncthreads();
        bad = add_items(job, combined,
                        static_cast<Int>(block) * NDMI_TALLY_BATCH + static_cast<int>(threadIdx.x));
        give_verdict(tally.verdicts, bad);
#pragma unroll
        for (int k = 0; k < SLOTS; k += THREADS)
            if (Bits<W> sum = combined.sums[k + threadIdx.x])
                add<W>(reinterpret_cast<char *>(combined.tags[k + threadIdx.x]), sum);
    }
    if (!bad || tally.verdicts.undoes)
        return;
    // Reporting is a call, which would spill registers if it came before the end.
    for (int u = 0; u < UNROLL; u++)
        check_item(tally.hop.index, job.nest, static_cast<Int>(first_item<UNROLL>() + u * THREADS));
}

template <class Job> cudaError_t launch_job(Job *job, cudaStream_t stream)
{
    ndmi_tally &tally = job->tally;
    int64_t extent = tally.hop.index.rule.extent;
    return with_width(ndmi_width(tally.hop.cast.to), [&](auto width) {
        constexpr int W = std::min(decltype(width)::value, 8);
        for (tally.lowest = 0; tally.lowest < extent; tally.lowest += tally.window)
            if (cudaError_t error =
                    launch_overlapping(tally_kernel<W, Job>, job, tally.verdicts.blocks, THREADS,
                                       sizeof(Combined<W>), stream))
                return error;
        tally.lowest = 0;
        tally.window = extent;
        return launch_undoing(tally_kernel<W, Job>, job, tally.verdicts, THREADS,
                              sizeof(Combined<W>), stream);
    });
}

} // namespace

cudaError_t ndmi_launch_tally(ndmi_tally_job *job, cudaStream_t stream)
{
    return launch_job(job, stream);
}

cudaError_t ndmi_launch_compact_tally(ndmi_compact_tally_job *job, cudaStream_t stream)
{
    return launch_job(job, stream);
}
