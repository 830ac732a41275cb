// What a CTA of a scaled cast keeps in shared memory. All that is the same for a block of values is
// worked out once, by one thread: for each piece, it would cost more than the values do.
#pragma once

#include "kernels/cuda/common/dynamic.cuh"
#include "kernels/cuda/common/offsets.cuh"
#include "kernels/cuda/scaled/params.h"

using ScaledParams = ndmi_scaled_params;
constexpr int NOWHERE = INT32_MIN; // in place of the destination's offset, past an end

struct alignas(8) Team {
    int dst, src;
    union {
        struct {
            int scale, zero;
        } offset;
        struct { // once the scale is known
            float product, inverse;
        } factor;
    };
    int maximum; // the bits of an f32, in which a NaN is above an infinity
    float zero;
};

struct alignas(8) Slot {
    int dst;
    int items;
};
static_assert(sizeof(Team) == NDMI_TEAM_BYTES && sizeof(Slot) == NDMI_SLOT_BYTES);

NDMI_DEVICE_INLINE int slot_number(int u) { return static_cast<int>(threadIdx.x) + u * threads(); }
NDMI_DEVICE_INLINE Slot &slot_record(int slot)
{
    return shared_array<Slot>(0)[ndmi_padded_slot(slot)];
}

NDMI_DEVICE_INLINE Team &team_of(const ScaledParams &params, int slot)
{
    int across = params.across_shift;
    return shared_array<Team>(params.teams_at)[slot >> (across + params.team_shift) << across |
                                               (slot & ((1 << across) - 1))];
}

// Calls visit(team, its number in the CTA).
template <class Visit>
NDMI_DEVICE_INLINE void for_each_team(const ScaledParams &params, Visit visit)
{
#pragma unroll 1
    for (int k = threadIdx.x; k < 1 << (params.slot_shift - params.team_shift); k += threads())
        visit(shared_array<Team>(params.teams_at)[k], k);
}

// Calls visit(u, slot, team) for each of a thread's slots that has a piece.
template <int U, class Visit>
NDMI_DEVICE_INLINE void for_each_piece(const ScaledParams &params, Visit visit)
{
#pragma unroll
    for (int u = 0; u < U; u++) {
        const Slot slot = slot_record(slot_number(u));
        if (slot.dst != NOWHERE)
            visit(u, slot, team_of(params, slot_number(u)));
    }
}

// The pieces in a thread's slots. A slot past an end repeats the last piece, so loads need no test.
template <int U, bool ACROSS = false> struct Places {
    const char *src[U];
    int items[U];

    // For all threads. It fills in the records, and touches no global memory.
    NDMI_DEVICE_INLINE explicit Places(const ScaledParams &params)
    {
        int slower = divide(static_cast<int>(blockIdx.x), params.faster);
        int faster = static_cast<int>(blockIdx.x - slower * params.faster.value);
        int part = params.across_shift ? slower : faster,
            group = params.across_shift ? faster : slower;
        for_each_team(params, [&](Team &team, int k) {
            int bits = params.slot_shift - params.team_shift;
            int block = group << bits | (ACROSS ? (k * U | k * U >> bits) & ((1 << bits) - 1) : k);
            const Items<1, NDMI_ROLES, int> item(params.outer, block);
            const int *offset = item.offset[0];
            team = {item.exists(0) ? offset[NDMI_DST] : NOWHERE,
                    offset[NDMI_SRC],
                    {{offset[NDMI_SCALE], offset[NDMI_ZERO]}}};
        });
        int inner[U], offset[U][NDMI_ROLES] = {};
        bool exists[U];
#pragma unroll
        for (int u = 0; u < U; u++) {
            inner[u] = part << params.team_shift |
                       (slot_number(u) >> params.across_shift & ((1 << params.team_shift) - 1));
            exists[u] = inner[u] < params.inner.count;
            inner[u] = min(inner[u], params.inner.count - 1);
        }
        add_offsets(params.inner, 0, inner, offset);
        __syncthreads();
#pragma unroll
        for (int u = 0; u < U; u++) {
            const Team &team = team_of(params, slot_number(u));
            src[u] = params.scaling.operand[NDMI_SRC].data + (team.src + offset[u][NDMI_SRC]);
            items[u] = params.items + (offset[u][NDMI_POSITION] < params.longer);
            slot_record(slot_number(u)) = {
                exists[u] && team.dst != NOWHERE ? team.dst + offset[u][NDMI_DST] : NOWHERE,
                items[u]};
        }
    }
};

// ---- Scales and zeros ----

// The bits of an input's element, which may have travelled with the parameters.
NDMI_DEVICE_INLINE uint64_t load_number(const ndmi_scaled_operand &input, int offset)
{
    if (!input.data)
        return input.bits;
    const char *address = input.data + offset;
    int width = ndmi_width(input.dtype);
    return width == 4   ? load_aligned<4>(address)
           : width == 1 ? load_aligned<1>(address)
           : width == 2 ? load_aligned<2>(address)
                        : load_aligned<8>(address);
}

NDMI_DEVICE_INLINE float value_of(int32_t dtype, uint64_t bits)
{
    uint32_t value[1] = {static_cast<uint32_t>(bits)};
    if (dtype == NDM_F8E8M0)
        return ndmi_decode_e8m0(value[0]);
    if (dtype == NDM_F8E4M3)
        value[0] = e4m3_to_f32(value[0]);
    else if (dtype != NDM_F32)
        for_width(dtype, [&](auto width) {
            constexpr int W = decltype(width)::value;
            if constexpr (W < 16)
                to_f32<W, false>(dtype, {static_cast<Bits<W>>(bits)}, value);
        });
    return __uint_as_float(value[0]);
}

NDMI_DEVICE_INLINE float tensor_scale_of(const ndmi_scaling &scaling)
{
    const ndmi_scaled_operand &g = scaling.tensor_scale;
    return __uint_as_float(g.data ? load_aligned<4>(g.data) : static_cast<uint32_t>(g.bits));
}

// Loads a team's zero, and gives its scale.
NDMI_DEVICE_INLINE float load_given(Team &team, const ndmi_scaling &scaling)
{
    const ndmi_scaled_operand &scales = scaling.operand[NDMI_SCALE],
                              &zeros = scaling.operand[NDMI_ZERO];
    uint64_t scale = load_number(scales, team.offset.scale);
    team.zero = value_of(zeros.dtype, load_number(zeros, team.offset.zero));
    return value_of(scales.dtype, scale);
}
