// The arithmetic of reductions. Each kind of reducer has:
//   Update, Sum           a source element and an accumulator, as bits
//   load_updates          from memory; places(f) calls f(k, address) for each one that exists
//   make_terms            makes loaded updates ready to be combined, in `width` bytes
//   load_sums, store_sums from and to the destination
//   with_operation        which calls function(combine), where combine(sum, update) is the new sum
#pragma once

#include "kernels/cuda/common/dynamic.cuh"
#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/scatter/params.h"

NDMI_DEVICE_INLINE float as_float(uint32_t bits) { return __uint_as_float(bits); }
NDMI_DEVICE_INLINE double as_float(uint64_t bits) { return as_double(bits); }
NDMI_DEVICE_INLINE uint32_t as_bits(float value) { return __float_as_uint(value); }

// Whether min keeps `a`, or with GREATER, max. A NaN wins, and -0 is below +0.
template <bool GREATER, class T> NDMI_DEVICE_INLINE bool float_wins(T a, T b)
{
    auto x = as_float(a), y = as_float(b);
    bool negative = a >> (8 * sizeof(T) - 1);
    return x != x || (GREATER ? x > y : x < y) || (x == y && negative != GREATER);
}

template <bool GREATER, bool KEEPS_NAN, class T> NDMI_DEVICE_INLINE T float_extreme(T a, T b)
{
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof a == 4 && !KEEPS_NAN)
        return as_bits(extreme_or_nan<GREATER>(as_float(a), as_float(b)));
    else
#endif
        return float_wins<GREATER>(a, b) ? a : b;
}

// `widen` takes an update to T, which is 32 or 64 bits. KEEPS_NAN keeps the bits of a min or max
// that is NaN already, and is slower.
template <class T, bool KEEPS_NAN = false, class Widen, class Function>
NDMI_DEVICE_INLINE void with_float_operation(int32_t reduction, Widen widen, Function function)
{
    if (reduction == NDM_SUM)
        function([=](T a, T b) { return as_bits(as_float(a) + as_float(widen(b))); });
    else if (reduction == NDM_PROD)
        function([=](T a, T b) { return as_bits(as_float(a) * as_float(widen(b))); });
    else if (reduction == NDM_MIN)
        function([=](T a, T b) { return float_extreme<false, KEEPS_NAN, T>(a, widen(b)); });
    else
        function([=](T a, T b) { return float_extreme<true, KEEPS_NAN, T>(a, widen(b)); });
}

// Flipping the sign bit orders signed numbers as unsigned ones, and flipping all bits makes a min
// of a max.
template <class T, class Function>
NDMI_DEVICE_INLINE void with_integer_operation(int32_t reduction, T sign_bit, Function function)
{
    T flip = reduction == NDM_MAX ? ~sign_bit : sign_bit;
    if (reduction == NDM_SUM)
        function([](T a, T b) { return a + b; });
    else if (reduction == NDM_PROD)
        function([](T a, T b) { return a * b; });
    else
        function([=](T a, T b) { return (a ^ flip) < (b ^ flip) ? a : b; });
}

// Every NaN that is stored is the positive quiet one.
NDMI_DEVICE_INLINE uint32_t settle_sum(uint32_t sum, bool saturate)
{
    return (sum & ~F32_SIGN) > F32_INFINITY ? F32_NAN : settle(sum, saturate);
}

NDMI_DEVICE_INLINE uint64_t settle_sum(uint64_t sum, bool saturate)
{
    return (sum & ~F64_SIGN) > F64_INFINITY ? F64_NAN : settle(sum, saturate);
}

// f8e4m3 has no infinity, so a sum can still become NaN as it is rounded.
template <class T> NDMI_DEVICE_INLINE T settle_f8_sum(int32_t dtype, T code)
{
    return dtype == NDM_F8E4M3 && code == 0xFF ? 0x7F : code;
}

// A NaN's bits do not matter here.
NDMI_DEVICE_INLINE uint32_t widen_f16(uint32_t bits)
{
    return as_bits(__half2float(__ushort_as_half(static_cast<unsigned short>(bits))));
}

// The kinds with updates of W bytes.
template <int W> struct Reducer {
    static constexpr int width = W;
    using Update = Bits<W>;
    using Sum = Bits<W>;
    using Number = uint32_t; // in the list

    template <int N, class Places>
    static NDMI_DEVICE_INLINE void load_updates(const ndmi_reduction &, Places places,
                                                Update (&update)[N])
    {
        places([&](int k, const char *at) { update[k] = load_aligned<W>(at); });
    }

    template <int N>
    static NDMI_DEVICE_INLINE void make_terms(const ndmi_reduction &, Update (&)[N])
    {
    }

    static NDMI_DEVICE_INLINE bool into_halves(const ndmi_reduction &op)
    {
        return (W == 2 || W == 4) && (op.cast.to == NDM_F16 || op.cast.to == NDM_BF16);
    }

    // From the bits of a destination element, and back.
    static NDMI_DEVICE_INLINE Sum start(const ndmi_reduction &op, Sum element)
    {
        if (!into_halves(op))
            return element;
        return op.cast.to == NDM_F16 ? widen_f16(static_cast<uint32_t>(element)) : element << 16;
    }

    template <int N> static NDMI_DEVICE_INLINE void finish(const ndmi_reduction &op, Sum (&sum)[N])
    {
        if (W > 1 && ndmi_is_float(op.cast.to))
            map(sum, sum, [&](Sum x) { return settle_sum(x, op.cast.saturate); });
        if constexpr (W == 2 || W == 4) {
            if (into_halves(op))
                narrow<2>(op.cast, sum, sum);
        }
    }

    // Calls function(std::integral_constant<int, the width of a destination element>).
    template <class Function>
    static NDMI_DEVICE_INLINE void with_stored_width(const ndmi_reduction &op, Function function)
    {
        if (W == 4 && into_halves(op))
            function(std::integral_constant<int, (W == 4 ? 2 : W)>{});
        else if (W == 2 && op.cast.to == NDM_F32)
            function(std::integral_constant<int, (W == 2 ? 4 : W)>{});
        else
            function(std::integral_constant<int, W>{});
    }

    // A branch between two loads would make the second wait for the first.
    template <int N, class Places>
    static NDMI_DEVICE_INLINE void load_sums(const ndmi_reduction &op, Places places, Sum (&sum)[N])
    {
        with_stored_width(op, [&](auto stored) {
            places([&](int k, char *at) { sum[k] = load_aligned<decltype(stored)::value>(at); });
        });
        map(sum, sum, [&](Sum element) { return start(op, element); });
    }

    template <int N, class Places>
    static NDMI_DEVICE_INLINE void store_sums(const ndmi_reduction &op, Places places,
                                              Sum (&sum)[N])
    {
        finish(op, sum);
        with_stored_width(op, [&](auto stored) {
            places([&](int k, char *at) { store_aligned<decltype(stored)::value>(at, sum[k]); });
        });
    }

    template <class Function>
    static NDMI_DEVICE_INLINE void with_operation(const ndmi_reduction &op, Function function)
    {
        if constexpr (W == 2) {
            if (op.cast.from == NDM_F16)
                return with_float_operation<Sum>(
                    op.reduction, [](Update x) { return widen_f16(x); }, function);
        }
        if constexpr (W > 1) {
            if (ndmi_is_float(op.cast.to))
                return with_float_operation<Sum>(
                    op.reduction, [](Update x) { return W == 2 ? x << 16 : x; }, function);
        }
        with_integer_operation(op.reduction, Sum{ndmi_is_signed(op.cast.to)} << (8 * W - 1),
                               function);
    }
};

// Applies a function of 32 or 64 bits to each part of a float accumulator, or of two.
template <class Function>
NDMI_DEVICE_INLINE Bits128 by_part(int32_t dtype, Bits128 a, Bits128 b, Function function)
{
    if (ndmi_part(dtype) == NDM_F64)
        return {function(a.real, b.real), function(a.imaginary, b.imaginary)};
    uint64_t high =
        function(static_cast<uint32_t>(a.real >> 32), static_cast<uint32_t>(b.real >> 32));
    return {function(static_cast<uint32_t>(a.real), static_cast<uint32_t>(b.real)) | high << 32, 0};
}

static __device__ __noinline__ Bits128 finish_any_sum(ndmi_cast cast, Bits128 sum)
{
    if (ndmi_is_float(cast.to))
        sum =
            by_part(cast.to, sum, sum, [=](auto x, auto) { return settle_sum(x, cast.saturate); });
    sum = cast_any({ndmi_accumulator(cast.to), cast.to, cast.saturate}, sum);
    sum.real = settle_f8_sum(cast.to, sum.real);
    return sum;
}

NDMI_DEVICE_INLINE Bits128 cast_to_accumulator(ndmi_cast cast, Bits128 bits)
{
    int32_t dtype = ndmi_accumulator(cast.to);
    return cast_any({cast.from, dtype, cast.saturate && !ndmi_is_float(dtype)}, bits);
}

struct AnyReducer {
    static constexpr int width = 16;
    using Update = Bits128;
    using Sum = Bits128;
    using Number = uint64_t;

    template <int N, class Places>
    static NDMI_DEVICE_INLINE void load_updates(const ndmi_reduction &op, Places places,
                                                Update (&update)[N])
    {
        places([&](int k, const char *at) { update[k] = load_any(op.cast.from, at); });
    }

    template <int N>
    static NDMI_DEVICE_INLINE void make_terms(const ndmi_reduction &op, Update (&update)[N])
    {
        map(update, update, [&](Update bits) { return cast_to_accumulator(op.cast, bits); });
    }

    template <class Places>
    static NDMI_DEVICE_INLINE void load_sums(const ndmi_reduction &op, Places places, Sum (&sum)[1])
    {
        int32_t dtype = op.cast.to;
        places([&](int, char *at) {
            sum[0] = cast_any({dtype, ndmi_accumulator(dtype), false}, load_any(dtype, at));
        });
    }

    template <class Places>
    static NDMI_DEVICE_INLINE void store_sums(const ndmi_reduction &op, Places places,
                                              Sum (&sum)[1])
    {
        places([&](int, char *at) { store_any(op.cast.to, at, finish_any_sum(op.cast, sum[0])); });
    }

    template <class Function>
    static NDMI_DEVICE_INLINE void with_operation(const ndmi_reduction &op, Function function)
    {
        int32_t dtype = op.cast.to, reduction = op.reduction;
        auto same = [](auto x) { return x; };
        auto on_real_part = [&](auto combine) {
            function([=](Sum a, Update b) { return Sum{combine(a.real, b.real), 0}; });
        };
        if (ndmi_is_complex(dtype))
            function([=](Sum a, Update b) {
                return by_part(dtype, a, b,
                               [](auto x, auto y) { return as_bits(as_float(x) + as_float(y)); });
            });
        else if (dtype == NDM_F64)
            with_float_operation<uint64_t, true>(reduction, same, on_real_part);
        else if (ndmi_is_float(dtype))
            with_float_operation<uint32_t, true>(reduction, same, on_real_part);
        else if (dtype == NDM_BOOL)
            on_real_part([=](uint64_t a, uint64_t b) {
                return uint64_t{reduction == NDM_SUM || reduction == NDM_MAX ? a || b : a && b};
            });
        else
            with_integer_operation(reduction,
                                   uint64_t{ndmi_is_signed(dtype)} << (8 * ndmi_width(dtype) - 1),
                                   on_real_part);
    }
};

template <class R>
NDMI_DEVICE_INLINE typename R::Sum load_sum(const ndmi_reduction &op, char *address)
{
    auto place = [&](auto function) { function(0, address); };
    typename R::Sum sum[1];
    R::load_sums(op, place, sum);
    return sum[0];
}

template <class R>
NDMI_DEVICE_INLINE void store_sum(const ndmi_reduction &op, char *address, typename R::Sum only)
{
    auto place = [&](auto function) { function(0, address); };
    typename R::Sum sum[1] = {only};
    R::store_sums(op, place, sum);
}
