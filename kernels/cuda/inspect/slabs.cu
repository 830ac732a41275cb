// Comparisons and digests of small matrices:
//
//     count += a[n, i, j] != b[n, j, i]                          e.g. u8 (340000, 3, 1024)
//     sum += XXH64(leaf k of the bytes of a[n, j, i], k)
//
// A block takes slabs: ranges of the units, in the order in which they are used. It reads a
// slab's runs in aligned chunks, and puts each unit in its place in shared memory.
#include "kernels/cuda/inspect/slabs.cuh"

namespace
{

// For the units of a slab from `begin` to `end` bytes, among which some may differ.
template <int W>
NDMI_DEVICE_INLINE void note_units(ndmi_findings &found, const Params &params, const Slab &slab,
                                   int origin, int begin, int end)
{
    int64_t position = 0;
    int line = static_cast<int>(params.along.extent) * W;
#pragma unroll 1
    for (int at = begin, line_end = begin; at < end; at += W) {
        if (at == line_end) {
            position = locate(params, slab.first + at / W, NDMI_POSITION);
            line_end += line - at % line;
        }
        note_unit<W>(found, params, position, widened(load_global<W>(slab.a + at)),
                     widened(load_aligned<W>(at_place(origin + at))));
        position += params.along.stride[NDMI_POSITION];
    }
}

// The slab of `a` is contiguous, and that of `b` gets its alignment in shared memory.
template <int W, bool FOLDED>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, NDMI_COMPARED_SLABS)
    compare_kernel(const __grid_constant__ Params params)
{
    constexpr int U = NDMI_SLAB_SLOTS;
    Gatherer<W, FOLDED> b;
    const Slab *list = list_slabs<W>(params, NDMI_SRC);
    ndmi_findings found = {};
#pragma unroll 1
    for (; list->bytes; list++) {
        const Slab &slab = *list;
        b.fetch(params, NDMI_SRC, slab);
        const char *a = slab.a;
        int bytes = slab.bytes;
        int origin = first_place() + misalignment<CHUNK>(a), head = -origin & (CHUNK - 1);
        auto start_of = [&](int u) { return head + b.number_of(u) * CHUNK; };
        Bits128 own[U];
#pragma unroll
        for (int u = 0; u < U; u++)
            if (start_of(u) + CHUNK <= bytes)
                own[u] = load_global<CHUNK>(a + start_of(u));
        __syncthreads();
        b.scatter(params.slabs, slab, origin);
        __syncthreads();

        unsigned suspects = (threadIdx.x == 0 && head > 0) << U;
#pragma unroll
        for (int u = 0; u < U; u++) {
            const char *other = at_place(origin + start_of(u));
            if (start_of(u) + CHUNK <= bytes
                    ? differ(own[u], {load_aligned<8>(other), load_aligned<8>(other + 8)})
                    : start_of(u) < bytes)
                suspects |= 1U << u;
        }
#pragma unroll 1
        for (; suspects; suspects &= suspects - 1) {
            int u = __ffs(static_cast<int>(suspects)) - 1, at = u < U ? start_of(u) : head - CHUNK;
            note_units<W>(found, params, slab, origin, max(at, 0), min(at + CHUNK, bytes));
        }
    }
    publish(params.findings, found);
}

// The bytes of a slab's first leaf that lie before it.
template <int W> NDMI_DEVICE_INLINE int lead_of(const Slab &slab)
{
    return static_cast<int>(slab.first * W & (NDMI_LEAF_BYTES - 1));
}

// A block hashes the leaves that start in one slab while the next slab is on its way. The rest of
// the last leaf comes unit by unit, mostly from the cache, since another block reads it too.
template <int W, bool FOLDED>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, NDMI_DIGESTED_SLABS)
    digest_kernel(const __grid_constant__ Params params)
{
    constexpr int LEAF = NDMI_LEAF_BYTES;
    const Slab *list = list_slabs<W>(params, NDMI_DST);
    int64_t count = params.fits32 ? params.calc32.count : params.calc.count;
    Gatherer<W, FOLDED> a;
    uint64_t sum = 0;
#pragma unroll 1
    for (int turn = 0;; turn++) {
        const Slab &slab = list[turn];
        if (slab.bytes)
            a.fetch(params, NDMI_DST, slab);
        __syncthreads();
        if (turn > 0) {
            const Slab &earlier = list[turn - 1];
            int lead = lead_of<W>(earlier), start = (threadIdx.x + (lead > 0)) * LEAF;
            if (int64_t byte = earlier.first * W - lead + start; start < lead + earlier.bytes)
                sum += ndmi_xxh64(at_place(first_place() + start),
                                  static_cast<int>(min(count * W - byte, int64_t{LEAF})),
                                  static_cast<uint64_t>(byte) / LEAF);
        }
        if (!slab.bytes)
            break;
        // The last threads load the units beyond the slab, since they have no leaf to hash.
        int origin = first_place() + lead_of<W>(slab), end = origin + slab.bytes,
            beyond = threads() - 1 - threadIdx.x;
        int64_t number = slab.first + slab.bytes / W + beyond;
        bool is_wanted = beyond * W < (-end & (LEAF - 1)) && number < count;
        Bits<W> unit = is_wanted ? load_aligned<W>(params.a + locate(params, number, NDMI_DST)) : 0;
        __syncthreads();
        a.scatter(params.slabs, slab, origin);
        if (is_wanted)
            store_aligned<W>(at_place(end + beyond * W), unit);
    }
    add_hashes(params.findings, sum);
}

template <int W, bool FOLDED> auto kernel_for(const Params &params)
{
    return params.b ? compare_kernel<W, FOLDED> : digest_kernel<W, FOLDED>;
}

template <int W> auto kernel_for(const Params &params)
{
    return params.slabs.fold.value ? kernel_for<W, true>(params) : kernel_for<W, false>(params);
}

} // namespace

cudaError_t ndmi_launch_inspect_slabs(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return start(params.unit == 1   ? kernel_for<1>(params)
                 : params.unit == 2 ? kernel_for<2>(params)
                 : params.unit == 4 ? kernel_for<4>(params)
                                    : kernel_for<8>(params),
                 params, launch, stream);
}
