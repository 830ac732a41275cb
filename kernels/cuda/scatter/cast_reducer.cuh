// The reducer for any pair of real dtypes. It is compiled for the width of the accumulator alone,
// and finds the dtypes at run time, once for several elements.
#pragma once

#include "kernels/cuda/scatter/reducer.cuh"

// Calls function(std::integral_constant<int, width>), for a width of up to 8.
template <class Function> NDMI_DEVICE_INLINE void with_real_width(int width, Function function)
{
    if (width == 4)
        function(std::integral_constant<int, 4>{});
    else if (width == 8)
        function(std::integral_constant<int, 8>{});
    else if (width == 2)
        function(std::integral_constant<int, 2>{});
    else
        function(std::integral_constant<int, 1>{});
}

// A narrow integer is extended, and a bool is 0 or 1, so that both compare as wider ones do.
static __device__ __noinline__ uint32_t cast_to_narrow_term(ndmi_cast cast, uint64_t bits)
{
    auto term = static_cast<uint32_t>(cast_to_accumulator(cast, {bits, 0}).real);
    if (cast.to == NDM_BOOL)
        return term != 0;
    int spare = 32 - 8 * ndmi_width(cast.to);
    return ndmi_is_signed(cast.to) ? static_cast<int32_t>(term << spare) >> spare : term;
}

// A call for so many elements costs each of them little, and spares the kernels its code.
template <class Word> struct Four {
    Word of[4];
};

// From a dtype of `width` bytes to another, which is an accumulator of A.
template <int A>
static __device__ __noinline__ Four<Bits<A>> cast_four(ndmi_cast cast, int width, Four<uint64_t> in)
{
    Four<Bits<A>> out;
    with_real_width(width, [&](auto known) {
        constexpr int W = decltype(known)::value;
        Bits<W> bits[4];
        map(in.of, bits, [](uint64_t x) { return x; });
        convert_all<W, A>(cast, bits, out.of);
    });
    return out;
}

template <int A> struct CastReducer {
    static constexpr int width = A;
    using Update = uint64_t;
    using Sum = Bits<A>;
    using Number = uint32_t;

    template <int N, class Places>
    static NDMI_DEVICE_INLINE void load_updates(const ndmi_reduction &op, Places places,
                                                Update (&update)[N])
    {
        with_real_width(op.widths[NDMI_SRC], [&](auto width) {
            places([&](int k, const char *at) {
                update[k] = load_aligned<decltype(width)::value>(at);
            });
        });
    }

    // From the dtype of the source or of the destination.
    template <int SIDE, int N, class Word>
    static NDMI_DEVICE_INLINE void widen(const ndmi_reduction &op, Word (&bits)[N])
    {
        bool floats = ndmi_is_float(op.cast.to);
        ndmi_cast cast = {SIDE == NDMI_SRC ? op.cast.from : op.cast.to,
                          A == 4 && floats ? NDM_F32 : op.cast.to, op.cast.saturate && !floats};
        if (A == 4 && !floats && op.widths[NDMI_DST] < 4)
            return map(bits, bits, [=](Word x) { return cast_to_narrow_term(cast, x); });
        if (cast.from == cast.to)
            return;
        if (A == 4 && floats && cast.from == NDM_BF16)
            return map(bits, bits, [](Word x) { return static_cast<uint32_t>(x) << 16; });
        if (A == 4 && floats && cast.from == NDM_F16)
            return map(bits, bits, [](Word x) { return widen_f16(static_cast<uint32_t>(x)); });
#pragma unroll
        for (int first = 0; first < N; first += 4) {
            Four<uint64_t> in = {};
#pragma unroll
            for (int k = first; k < min(first + 4, N); k++)
                in.of[k - first] = bits[k];
            Four<Sum> out = cast_four<A>(cast, op.widths[SIDE], in);
#pragma unroll
            for (int k = first; k < min(first + 4, N); k++)
                bits[k] = out.of[k - first];
        }
    }

    template <int N>
    static NDMI_DEVICE_INLINE void make_terms(const ndmi_reduction &op, Update (&update)[N])
    {
        widen<NDMI_SRC>(op, update);
    }

    template <class Function>
    static NDMI_DEVICE_INLINE void with_stored_width(const ndmi_reduction &op, Function function)
    {
        if (A == 8 || op.widths[NDMI_DST] == 4)
            function(std::integral_constant<int, A>{});
        else if (op.widths[NDMI_DST] == 2)
            function(std::integral_constant<int, (A == 8 ? 8 : 2)>{});
        else
            function(std::integral_constant<int, (A == 8 ? 8 : 1)>{});
    }

    template <int N, class Places>
    static NDMI_DEVICE_INLINE void load_sums(const ndmi_reduction &op, Places places, Sum (&sum)[N])
    {
        with_stored_width(op, [&](auto stored) {
            places([&](int k, char *at) { sum[k] = load_aligned<decltype(stored)::value>(at); });
        });
        if constexpr (A == 4)
            widen<NDMI_DST>(op, sum);
    }

    template <int N, class Places>
    static NDMI_DEVICE_INLINE void store_sums(const ndmi_reduction &op, Places places,
                                              Sum (&sum)[N])
    {
        if (ndmi_is_float(op.cast.to)) {
            map(sum, sum, [&](Sum x) { return settle_sum(x, op.cast.saturate); });
            if constexpr (A == 4) {
                if (op.widths[NDMI_DST] == 2) {
                    narrow<2>(op.cast, sum, sum);
                } else if (op.widths[NDMI_DST] == 1) {
                    narrow<1>(op.cast, sum, sum);
                    map(sum, sum, [&](Sum code) { return settle_f8_sum(op.cast.to, code); });
                }
            }
        }
        with_stored_width(op, [&](auto stored) {
            places([&](int k, char *at) { store_aligned<decltype(stored)::value>(at, sum[k]); });
        });
    }

    template <class Function>
    static NDMI_DEVICE_INLINE void with_operation(const ndmi_reduction &op, Function function)
    {
        auto on_terms = [&](auto combine) {
            function([=](Sum a, Update b) { return combine(a, static_cast<Sum>(b)); });
        };
        if (ndmi_is_float(op.cast.to))
            with_float_operation<Sum>(
                op.reduction, [](Sum x) { return x; }, on_terms);
        else
            with_integer_operation(op.reduction, Sum{ndmi_is_signed(op.cast.to)} << (8 * A - 1),
                                   on_terms);
    }
};

// Calls function(CastReducer<...>), for any kind but NDMI_REDUCER_ANY.
template <class Function> cudaError_t with_cast_reducer(const ndmi_reduction &op, Function function)
{
    return op.widths[NDMI_DST] == 8 ? function(CastReducer<8>{}) : function(CastReducer<4>{});
}

// The same with the kind's own reducer.
template <class Function> cudaError_t with_reducer(const ndmi_reduction &op, Function function)
{
    switch (op.kind) {
    case NDMI_REDUCER_BYTES: return function(Reducer<1>{});
    case NDMI_REDUCER_HALVES: return function(Reducer<2>{});
    case NDMI_REDUCER_WORDS: return function(Reducer<4>{});
    case NDMI_REDUCER_DOUBLES: return function(Reducer<8>{});
    default: return with_cast_reducer(op, function);
    }
}
