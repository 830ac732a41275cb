// What the kernels for updates in any order share. Terms become totals, which are gathered by
// atomics, and each total is applied to its element once.
#pragma once

#include "kernels/cuda/scatter/cast_reducer.cuh"

template <class Word> NDMI_DEVICE_INLINE auto *for_atomics(Word *word)
{
    using Taken = std::conditional_t<sizeof *word == 8, unsigned long long, unsigned>;
    return reinterpret_cast<Taken *>(word);
}

// Sets a word to next(word). Most updates of a min or max change nothing, and then only read.
template <class Word, class Next> NDMI_DEVICE_INLINE void update_atomically(Word *word, Next next)
{
    for (Word old = *static_cast<volatile Word *>(word), wanted; (wanted = next(old)) != old;) {
        Word seen = atomicCAS(for_atomics(word), old, wanted);
        if (seen == old)
            return;
        old = seen;
    }
}

template <class R> struct Totals {
    using Total = typename R::Sum;
    static constexpr Total TOP = Total{1} << (8 * R::width - 1), ALL = ~Total{};
    const ndmi_reduction &op;
    const ndmi_totals &totals;

    NDMI_DEVICE_INLINE Total identity() const { return static_cast<Total>(totals.identity); }

    // A NaN becomes the greatest of all.
    template <int N>
    NDMI_DEVICE_INLINE void encode(typename R::Update (&update)[N], Total (&total)[N]) const
    {
        R::make_terms(op, update);
        map(update, total, [&](auto term) { return term ^ totals.flip; });
        if (totals.operation == NDMI_TOTAL_MAX && ndmi_is_float(op.cast.to))
            map(update, total, [&](Total term) {
                Total rising = term & TOP ? term ^ ~TOP : term;
                return as_float(term) != as_float(term) ? ALL : rising ^ totals.flip;
            });
    }

    NDMI_DEVICE_INLINE Total decode(Total total) const
    {
        Total term = total ^ static_cast<Total>(totals.flip);
        bool is_negative_float =
            totals.operation == NDMI_TOTAL_MAX && ndmi_is_float(op.cast.to) && term & TOP;
        return is_negative_float ? term ^ ~TOP : term;
    }

    NDMI_DEVICE_INLINE void gather(Total *place, Total total) const
    {
        if (totals.operation == NDMI_TOTAL_ADD)
            atomicAdd(for_atomics(place), total);
        else if (totals.operation == NDMI_TOTAL_MAX)
            atomicMax(for_atomics(place), total);
        else if (totals.operation == NDMI_TOTAL_ADD_FLOATS)
            atomicAdd(reinterpret_cast<decltype(as_float(total)) *>(place), as_float(total));
        else
            update_atomically(place, [=](Total old) { return old * total; });
    }

    // Leaves all of a warp's totals for a bin with its first thread, and gives the others no bin.
    NDMI_DEVICE_INLINE void gather_in_warp(int &bin, Total &total) const
    {
        uint32_t peers = __match_any_sync(ALL_LANES, bin), lane = threadIdx.x % WARP;
        int next = bin < 0 ? -1 : __ffs(peers & ~1U << lane) - 1;
        while (__any_sync(ALL_LANES, next >= 0)) {
            Total other = __shfl_sync(ALL_LANES, total, next);
            int after = __shfl_sync(ALL_LANES, next, next);
            if (next >= 0) {
                total = totals.operation == NDMI_TOTAL_MULTIPLY
                            ? total * other
                            : as_bits(as_float(total) + as_float(other));
                next = after;
            }
        }
        bin = peers & ((1U << lane) - 1) ? -1 : bin;
    }

    // For all threads of a warp. A negative bin stands for none. Shared memory has fast atomics
    // only for sums and maxima of 4-byte integers; the others retry while they are crowded.
    template <int N>
    NDMI_DEVICE_INLINE void gather_in_shared(Total *bins, int (&bin)[N], Total (&total)[N]) const
    {
        auto for_each = [&](auto function) {
#pragma unroll
            for (int k = 0; k < N; k++)
                if (bin[k] >= 0)
                    function(bins + bin[k], total[k]);
        };
        if (totals.operation == NDMI_TOTAL_MAX)
            return for_each([](Total *place, Total mine) {
                if (*static_cast<volatile Total *>(place) < mine)
                    atomicMax(for_atomics(place), mine);
            });
        if (totals.operation == NDMI_TOTAL_ADD)
            return for_each([](Total *place, Total mine) {
                auto *half = reinterpret_cast<uint32_t *>(place);
                uint32_t low = static_cast<uint32_t>(mine), old = atomicAdd(half, low);
                if constexpr (sizeof mine == 8) {
                    if (uint32_t high = static_cast<uint32_t>(mine >> 32) + (old + low < old))
                        atomicAdd(half + 1, high);
                }
            });
#pragma unroll
        for (int k = 0; k < N; k++)
            gather_in_warp(bin[k], total[k]);
        for_each([&](Total *place, Total mine) { gather(place, mine); });
    }

    // For elements that no other thread has. A NULL one stands for none.
    template <int N>
    NDMI_DEVICE_INLINE void apply(char *const (&element)[N], const Total (&total)[N]) const
    {
        auto places = [&](auto function) {
#pragma unroll
            for (int k = 0; k < N; k++)
                if (element[k])
                    function(k, element[k]);
        };
        Total sum[N] = {};
        R::load_sums(op, places, sum);
        R::with_operation(op, [&](auto combine) {
#pragma unroll
            for (int k = 0; k < N; k++)
                sum[k] = combine(sum[k], decode(total[k]));
        });
        R::store_sums(op, places, sum);
    }

    // For an element that is its own accumulator.
    NDMI_DEVICE_INLINE void apply_atomically(char *element, Total total) const
    {
        auto *place = reinterpret_cast<Total *>(element);
        __builtin_assume(__isGlobal(place));
        if (totals.operation != NDMI_TOTAL_MAX)
            return gather(place, total);
        Total term = decode(total), flip = static_cast<Total>(totals.flip);
        update_atomically(place, [&](Total old) {
            if (!ndmi_is_float(op.cast.to))
                return (old ^ flip) < total ? term : old;
            return settle_sum(op.reduction == NDM_MAX ? float_extreme<true, false>(old, term)
                                                      : float_extreme<false, false>(old, term),
                              op.cast.saturate);
        });
    }
};
