// A slab's way from its runs in memory to its order of use in shared memory.
#pragma once

#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/common/ptx.cuh"
#include "kernels/cuda/inspect/findings.cuh"

namespace
{

NDMI_DEVICE_INLINE int64_t locate(const Params &params, int64_t unit, int role)
{
    return params.fits32 ? offset_of<NDMI_ROLES>(params.calc32, unit, role)
                         : offset_of<NDMI_ROLES>(params.calc, unit, role);
}

// A place is a shared address without the gaps between leaves, so that it needs no base.
NDMI_DEVICE_INLINE int first_place()
{
    int after_list = static_cast<int>(shared_address(shared_memory)) + NDMI_SLAB_LIST_BYTES;
    return (after_list + NDMI_LEAF_PITCH - 1) / NDMI_LEAF_PITCH * NDMI_LEAF_BYTES;
}

NDMI_DEVICE_INLINE char *at_place(unsigned place)
{
    static_assert(NDMI_LEAF_BYTES == 256);
    unsigned leaf = __byte_perm(place, 0, 0x4321); // a shift would cost an instruction more
    return static_cast<char *>(
        __cvta_shared_to_generic(place + leaf * (NDMI_LEAF_PITCH - NDMI_LEAF_BYTES)));
}

struct alignas(CHUNK) Slab {
    const char *corner; // in the array that is gathered
    int bytes;          // none, past a block's last slab
    int kind;           // which decides the slots; negative if some may reach outside the array
    int64_t first;      // the number of its first unit
    const char *a;      // a comparison's other corner
};

// For all threads. A block takes every so-many-th slab, and one thread locates each.
template <int W> NDMI_DEVICE_INLINE const Slab *list_slabs(const Params &params, int role)
{
    const ndmi_slabs &slabs = params.slabs;
    Slab *list = shared_array<Slab>(0);
    static_assert((NDMI_SLABS_IN_TURN + 1) * sizeof(Slab) == NDMI_SLAB_LIST_BYTES);
    if (threadIdx.x <= NDMI_SLABS_IN_TURN) {
        Slab own = {};
        if (int64_t number = blockIdx.x + int64_t{threadIdx.x} * gridDim.x; number < slabs.count) {
            int stack = divide(static_cast<int>(number), slabs.in_stack);
            int64_t before = (number - stack * slabs.in_stack.value) * slabs.units;
            own.first = stack * slabs.stack_units + before;
            own.bytes = static_cast<int>(min(slabs.stack_units - before, int64_t{slabs.units})) * W;
            own.a = params.a + locate(params, own.first, NDMI_DST);
            own.corner = role == NDMI_DST ? own.a : params.b + locate(params, own.first, NDMI_SRC);
            bool near_edge = own.corner + slabs.lowest < params.begin[role] ||
                             own.corner + slabs.highest > params.end[role];
            own.kind = near_edge ? ~static_cast<int>(threadIdx.x)
                                 : own.bytes * CHUNK + misalignment<CHUNK>(own.corner);
        }
        list[threadIdx.x] = own;
    }
    __syncthreads();
    return list;
}

// An aligned chunk that a run may touch.
template <int W, bool FOLDED> struct Slot {
    static constexpr int N = CHUNK / W;
    int offset;     // from the slab's corner
    int place;      // of its first unit, even if that lies before the run
    unsigned flags; // bit k: unit k is the run's; bit N + k: it starts a column

    Slot() = default;
    NDMI_DEVICE_INLINE Slot(const ndmi_slabs &slabs, int number, const char *corner, int slab_bytes)
    {
        const Items<1, NDMI_INDEX + 1, int> item(slabs.slots, number);
        const auto &[run_place, run, chunk] = item.offset[0];
        int bytes =
            FOLDED ? slabs.run_bytes : min(slabs.run_bytes, divide(slab_bytes, slabs.step) * W);
        int at = chunk - ((misalignment<CHUNK>(corner) + run) & (CHUNK - 1)),
            unit = (at + CHUNK) / W - N;
        unsigned begin = max(-unit, 0), end = min(max(bytes - at, 0), CHUNK) / W;
        offset = run + at;
        place = run_place + unit * extent_of(slabs.step);
        flags = item.exists(0) && run_place < slab_bytes ? (1U << end) - (1U << begin) : 0;
        if (FOLDED && flags) {
            int rows = extent_of(slabs.fold), column = divide(unit + N * rows, slabs.fold) - N;
            place += column * slabs.fold_step;
            if (int next_column = (column + 1) * rows - unit; next_column < N)
                flags |= slabs.fold_bits << (N + next_column);
        }
    }

    NDMI_DEVICE_INLINE void scatter(const ndmi_slabs &slabs, int origin,
                                    const Vector<W, N> &units) const
    {
        constexpr int GROUP = N < 8 ? N : 8; // so many flags become predicates in one instruction
        int next = origin + place - extent_of(slabs.step);
#pragma unroll
        for (int first = 0; first < N; first += GROUP) {
            int places[GROUP];
#pragma unroll
            for (int k = first; k < first + GROUP; k++) {
                next += extent_of(slabs.step);
                if (FOLDED && k > 0)
                    add_if_set(next, slabs.fold_step, flags, 1U << (N + k));
                places[k - first] = next;
            }
#pragma unroll
            for (int k = first; k < first + GROUP; k++)
                if (flags >> k & 1)
                    store_aligned<W>(at_place(places[k - first]),
                                     W < 4 ? units.word[k * W / 4] >> k * W % 4 * 8 : units[k]);
        }
    }
};

// A thread's share of one slab after another. Slabs are mostly alike, so it keeps its slots.
template <int W, bool FOLDED> struct Gatherer {
    static constexpr int U = NDMI_SLAB_SLOTS, N = CHUNK / W;
    Slot<W, FOLDED> slot[U];
    Vector<W, N> units[U];
    int kind = 0;    // of the slabs that the slots suit
    unsigned missed; // the slots that reach outside the array

    NDMI_DEVICE_INLINE void fetch(const Params &params, int role, const Slab &slab)
    {
        const ndmi_slabs &slabs = params.slabs;
        const char *corner = slab.corner;
        if (slab.kind != kind) {
            kind = slab.kind;
            missed = 0;
#pragma unroll
            for (int u = 0; u < U; u++) {
                slot[u] = {slabs, number_of(u), corner, slab.bytes};
                const char *chunk = corner + slot[u].offset;
                if (kind < 0 && (chunk < params.begin[role] || chunk + CHUNK > params.end[role])) {
                    missed |= (slot[u].flags != 0) << u;
                    slot[u].flags = 0;
                }
            }
        }
#pragma unroll
        for (int u = 0; u < U; u++)
            if (slot[u].flags)
                units[u] = load_global<W, N>(corner + slot[u].offset);
    }

    NDMI_DEVICE_INLINE void scatter(const ndmi_slabs &slabs, const Slab &slab, int origin)
    {
#pragma unroll
        for (int u = 0; u < U; u++)
            if (slot[u].flags)
                slot[u].scatter(slabs, origin, units[u]);
#pragma unroll 1
        for (; missed; missed &= missed - 1) {
            const Slot<W, FOLDED> own(slabs, number_of(__ffs(static_cast<int>(missed)) - 1),
                                      slab.corner, slab.bytes);
            __builtin_assume(__isGlobal(slab.corner));
            int wanted = static_cast<int>(own.flags % (1U << N));
            own.scatter(slabs, origin,
                        Vector<W, N>::load_part(slab.corner + own.offset, __ffs(wanted) - 1,
                                                32 - __clz(wanted)));
        }
    }

    static NDMI_DEVICE_INLINE int number_of(int u) { return u * threads() + threadIdx.x; }
};

} // namespace
