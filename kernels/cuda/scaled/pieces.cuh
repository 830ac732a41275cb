// The way of a scaled cast's pieces from and to memory.
#pragma once

#include "kernels/cuda/scaled/teams.cuh"

// ---- Loads ----

template <int W, int N> NDMI_DEVICE_INLINE Vector<W, N> load_whole(const char *address)
{
    if constexpr (W * N <= 16) {
        return Vector<W, N>::load(address);
    } else {
        Vector<W, N> whole;
#pragma unroll
        for (int k = 0; k < whole.words; k += 4)
            memcpy(whole.word + k, Vector<4, 4>::load(address + 4 * k).word, 16);
        return whole;
    }
}

// A short piece repeats elements, which changes no maximum.
template <int W, int N>
NDMI_DEVICE_INLINE void load_each(Bits<W> (&element)[N], const ScaledParams &params,
                                  const char *address, int items)
{
    const ndmi_piece_side &side = params.side[NDMI_SRC];
    int count = items << side.item_shift;
    const char *first[2] = {address, address + (count > 1 ? side.second : 0)};
    int last[2] = {(count - 1) >> 1, max(count - 2, 0) >> 1};
#pragma unroll
    for (int k = 0; k < N; k++)
        element[k] = load_global<W>(first[k % 2] + int64_t{min(k / 2, last[k % 2])} * side.step);
}

template <int W, int N, int U>
NDMI_DEVICE_INLINE void load_pieces(Vector<W, N> (&piece)[U], const ScaledParams &params,
                                    const Places<U> &places)
{
    auto load_all = [&](auto load) {
#pragma unroll
        for (int u = 0; u < U; u++) {
            Bits<W> element[N];
            load(element, places.src[u], places.items[u]);
            piece[u] = Vector<W, N>::pack(element);
        }
    };
    if (params.loads_vectors) {
        map(places.src, piece, [](const char *address) { return load_whole<W, N>(address); });
    } else if (params.loads_evenly) {
        int step = static_cast<int>(params.side[NDMI_SRC].second);
        load_all([=](auto &element, const char *address, int) {
#pragma unroll
            for (int k = 0; k < N; k++)
                element[k] = load_global<W>(address + int64_t{k} * step);
        });
    } else {
        load_all([&](auto &element, const char *address, int items) {
            load_each<W>(element, params, address, items);
        });
    }
}

// Past the end, all of a thread's slots have the last block.
template <int W, int N, int U>
NDMI_DEVICE_INLINE void load_pieces(Vector<W, N> (&piece)[U], const ScaledParams &params,
                                    const Places<U, true> &places)
{
    const char *address = places.src[U - 1] - (U - 1) * W;
    int step = static_cast<int>(params.side[NDMI_SRC].second);
    __builtin_assume(__isGlobal(address));
    Vector<W, U> across[N];
#pragma unroll
    for (int k = 0; k < N; k++)
        across[k] = Vector<W, U>::load(address + int64_t{k} * step);
    transpose(across, piece);
}

// A piece of any real dtype, as f32.
template <int N>
static __device__ __noinline__ Vector<4, N> load_any_piece(const ScaledParams &params,
                                                           const char *address, int items)
{
    int32_t dtype = params.scaling.operand[NDMI_SRC].dtype;
    Vector<4, N> piece;
    for_width(dtype, [&](auto width) {
        constexpr int W = decltype(width)::value;
        if constexpr (W < 16) {
            Bits<W> element[N];
            load_each<W>(element, params, address, items);
            if (dtype == NDM_F8E8M0)
                map(element, piece.word, [](Bits<W> x) {
                    return ndmi_as_i32(ndmi_decode_e8m0(static_cast<uint32_t>(x)));
                });
            else
                to_f32<W, false>(dtype, element, piece.word);
        }
    });
    return piece;
}

template <int N, int U>
NDMI_DEVICE_INLINE void load_any_pieces(Vector<4, N> (&piece)[U], const ScaledParams &params,
                                        const Places<U> &places)
{
#pragma unroll
    for (int u = 0; u < U; u++)
        piece[u] = load_any_piece<N>(params, places.src[u], places.items[u]);
}

// ---- Stores ----

NDMI_DEVICE_INLINE uint4 &result_of(const ScaledParams &params, int slot)
{
    return shared_array<uint4>(params.results_at)[ndmi_padded_slot(slot)];
}

// Calls store(address, k) for each element k that a piece has.
template <int N, class Store>
NDMI_DEVICE_INLINE void store_each(const ScaledParams &params, Slot slot, Store store)
{
    const ndmi_piece_side &side = params.side[NDMI_DST];
    char *address = params.scaling.operand[NDMI_DST].data + slot.dst,
         *first[2] = {address, address + side.second};
#pragma unroll
    for (int k = 0; k < N; k++)
        if (k < slot.items << side.item_shift)
            store(first[k % 2] + int64_t{k / 2} * side.step, k);
}

template <int W, int N>
NDMI_DEVICE_INLINE void store_piece(const ScaledParams &params, int u, Slot slot,
                                    const Vector<W, N> &piece)
{
    if (params.turn_shift)
        piece.store(reinterpret_cast<char *>(&result_of(params, slot_number(u))));
    else if (params.stores_vectors)
        piece.store(params.scaling.operand[NDMI_DST].data + slot.dst);
    else
        store_each<N>(params, slot,
                      [&](char *address, int k) { store_aligned<W>(address, piece[k]); });
}

// For all threads. Stores the results that store_piece has handed over, if it did.
template <int U> NDMI_DEVICE_INLINE void store_turned(const ScaledParams &params, bool are_halves)
{
    if (!params.turn_shift)
        return;
    __syncthreads();
    int along_shift = params.slot_shift - params.turn_shift;
#pragma unroll
    for (int u = 0; u < U; u++) {
        int slot = (slot_number(u) & ((1 << along_shift) - 1)) << params.turn_shift |
                   slot_number(u) >> along_shift;
        int offset = slot_record(slot).dst;
        uint4 result = result_of(params, slot);
        char *address = params.scaling.operand[NDMI_DST].data + offset;
        if (offset != NOWHERE && are_halves)
            *reinterpret_cast<uint2 *>(address) = uint2{result.x, result.y};
        else if (offset != NOWHERE)
            *reinterpret_cast<uint4 *>(address) = result;
    }
}
