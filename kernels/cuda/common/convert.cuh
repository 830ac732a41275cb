// Casts. A kernel is compiled for a pair of widths, and finds the dtypes at run time: the branches
// are uniform, and each serves N elements. Most casts pass through f32, so the code grows with the
// number of dtypes and not with the number of pairs.
//
// The hardware's conversions lose a NaN's sign, so they are given magnitudes.
#pragma once

#include "kernels/cuda/common/ptx.cuh"
#include "src/core/dtype.h"

#include <cuda_fp16.h>

constexpr uint32_t F32_SIGN = 0x80000000, F32_INFINITY = 0x7F800000, F32_NAN = 0x7FC00000;
constexpr uint64_t F64_SIGN = 1ULL << 63, F64_INFINITY = 0x7FFULL << 52, F64_NAN = 0xFFFULL << 51;

template <class In, class Out, int N, class Function>
NDMI_DEVICE_INLINE void map(const In (&in)[N], Out (&out)[N], Function function)
{
#pragma unroll
    for (int k = 0; k < N; k++)
        out[k] = static_cast<Out>(function(in[k]));
}

NDMI_DEVICE_INLINE double as_double(uint64_t bits)
{
    return __longlong_as_double(static_cast<long long>(bits));
}
NDMI_DEVICE_INLINE uint64_t as_bits(double value)
{
    return static_cast<uint64_t>(__double_as_longlong(value));
}

template <int W> NDMI_DEVICE_INLINE auto as_signed(Bits<W> bits)
{
    using Signed = std::make_signed_t<Bits<W>>;
    return static_cast<Signed>(static_cast<std::make_signed_t<Stored<W>>>(bits));
}

NDMI_DEVICE_INLINE uint64_t real_part(uint64_t bits) { return bits; }
NDMI_DEVICE_INLINE uint64_t real_part(Bits128 bits) { return bits.real; }

// Drops a NaN's payload, and brings an infinity down if saturating.
NDMI_DEVICE_INLINE uint32_t settle(uint32_t bits, bool saturate)
{
    uint32_t magnitude = bits & ~F32_SIGN;
    return (bits & F32_SIGN) |
           (magnitude > F32_INFINITY ? F32_NAN : min(magnitude, F32_INFINITY - saturate));
}

NDMI_DEVICE_INLINE uint64_t settle(uint64_t bits, bool saturate)
{
    uint64_t magnitude = bits & ~F64_SIGN;
    return (bits & F64_SIGN) |
           (magnitude > F64_INFINITY ? F64_NAN : min(magnitude, F64_INFINITY - saturate));
}

// ---- To f32 ----
//
// With TO_ODD, inexact results are truncated and get their last bit set. That keeps enough for a
// second rounding, to a narrower format, to give what a single one would.

NDMI_DEVICE_INLINE uint32_t f16_to_f32(uint32_t bits)
{
    float value = __half2float(__ushort_as_half(static_cast<unsigned short>(bits)));
    return (__float_as_uint(value) & ~F32_SIGN) | (bits << 16 & F32_SIGN);
}

NDMI_DEVICE_INLINE uint32_t e4m3_to_f32(uint32_t bits)
{
    // In the low end of f32's range the subnormals line up, and a multiplication moves them all.
    uint32_t code = bits << 20 & 0x07F00000;
    uint32_t magnitude = __float_as_uint(__uint_as_float(code) * 0x1p120F);
    return (code == 0x07F00000 ? F32_NAN : magnitude) | (bits << 24 & F32_SIGN);
}

template <bool TO_ODD> NDMI_DEVICE_INLINE uint32_t f64_to_f32(uint64_t bits)
{
    double value = as_double(bits);
    float rounded = TO_ODD ? __double2float_rz(value) : __double2float_rn(value);
    uint32_t result = __float_as_uint(rounded) | (TO_ODD && static_cast<double>(rounded) != value);
    return (result & ~F32_SIGN) | (static_cast<uint32_t>(bits >> 32) & F32_SIGN);
}

NDMI_DEVICE_INLINE float truncate_to_f32(int32_t value) { return __int2float_rz(value); }
NDMI_DEVICE_INLINE float truncate_to_f32(uint32_t value) { return __uint2float_rz(value); }
NDMI_DEVICE_INLINE float truncate_to_f32(int64_t value) { return __ll2float_rz(value); }
NDMI_DEVICE_INLINE float truncate_to_f32(uint64_t value) { return __ull2float_rz(value); }

template <bool TO_ODD, class Integer> NDMI_DEVICE_INLINE uint32_t integer_to_f32(Integer value)
{
    if constexpr (!TO_ODD)
        return __float_as_uint(static_cast<float>(value));
    float truncated = truncate_to_f32(value);
    return __float_as_uint(truncated) | (static_cast<Integer>(truncated) != value);
}

template <int SW, bool TO_ODD, int N>
NDMI_DEVICE_INLINE void floats_to_f32(int32_t from, const Bits<SW> (&in)[N], uint32_t (&out)[N])
{
    if constexpr (SW == 1) {
        if (from == NDM_F8E4M3)
            map(in, out, [](uint32_t x) { return e4m3_to_f32(x); });
        else
            map(in, out, [](uint32_t x) { return f16_to_f32(x << 8); });
    } else if constexpr (SW == 2) {
        if (from == NDM_F16)
            map(in, out, [](uint32_t x) { return f16_to_f32(x); });
        else
            map(in, out, [](uint32_t x) { return x << 16; });
    } else if constexpr (SW == 16) {
        map(in, out, [](Bits128 x) { return f64_to_f32<TO_ODD>(x.real); });
    } else if (SW == 8 && from == NDM_F64) {
        map(in, out, [](uint64_t x) { return f64_to_f32<TO_ODD>(x); });
    } else {
        map(in, out, [](Bits<SW> x) { return x; });
    }
}

template <int SW, bool TO_ODD, int N>
NDMI_DEVICE_INLINE void to_f32(int32_t from, const Bits<SW> (&in)[N], uint32_t (&out)[N])
{
    if constexpr (SW < 16) {
        constexpr bool ODD = TO_ODD && SW > 2; // shorter integers are exact
        if (SW == 1 && from == NDM_BOOL)
            return map(in, out, [](Bits<SW> x) { return x ? __float_as_uint(1.0F) : 0; });
        if (ndmi_is_signed(from))
            return map(in, out, [](Bits<SW> x) { return integer_to_f32<ODD>(as_signed<SW>(x)); });
        if (!ndmi_is_float(from))
            return map(in, out, [](Bits<SW> x) { return integer_to_f32<ODD>(x); });
    }
    floats_to_f32<SW, TO_ODD>(from, in, out);
}

// ---- From f32 to narrower floats ----

// The nearest code for a magnitude; past the format's range, any larger code.
template <int MANTISSA, int BIAS> NDMI_DEVICE_INLINE uint32_t round_magnitude(float magnitude)
{
    constexpr int dropped = 23 - MANTISSA;
    constexpr uint32_t rebias = (127 - BIAS) << 23, anchor = (128 - BIAS + dropped) << 23;
    uint32_t bits = __float_as_uint(magnitude);
    if (BIAS < 127 && bits < rebias + (1 << 23)) // the anchor's last bit is one subnormal step
        return __float_as_uint(magnitude + __uint_as_float(anchor)) - anchor;
    return (bits - rebias + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

NDMI_DEVICE_INLINE uint32_t round_to_e4m3(float magnitude)
{
#if __CUDA_ARCH__ >= 890
    uint32_t code = saturate_to_e4m3(magnitude);
    return magnitude > 464.0F ? 0x7F : code;
#else
    return round_magnitude<3, 7>(magnitude);
#endif
}

NDMI_DEVICE_INLINE uint32_t round_to_e5m2(float magnitude)
{
#if __CUDA_ARCH__ >= 890
    uint32_t code = saturate_to_e5m2(magnitude);
    return magnitude >= 61440.0F ? 0x7C : code;
#else
    return round_magnitude<2, 15>(magnitude);
#endif
}

// The code after LARGEST is what an overflow gives.
template <int DW, uint32_t LARGEST, uint32_t NAN_CODE, int N, class Round>
NDMI_DEVICE_INLINE void narrow_with(const uint32_t (&in)[N], uint32_t (&out)[N], bool saturate,
                                    Round round)
{
    uint32_t limit = LARGEST + !saturate;
    map(in, out, [=](uint32_t x) {
        float magnitude = fabsf(__uint_as_float(x));
        uint32_t code = magnitude != magnitude ? NAN_CODE : min(round(magnitude), limit);
        return code | (x >> (32 - 8 * DW) & 1U << (8 * DW - 1));
    });
}

template <int DW, int N>
NDMI_DEVICE_INLINE void narrow(ndmi_cast cast, const uint32_t (&in)[N], uint32_t (&out)[N])
{
    if constexpr (DW == 1) {
        if (cast.to == NDM_F8E4M3)
            narrow_with<1, 0x7E, 0x7F>(in, out, cast.saturate,
                                       [](float x) { return round_to_e4m3(x); });
        else
            narrow_with<1, 0x7B, 0x7E>(in, out, cast.saturate,
                                       [](float x) { return round_to_e5m2(x); });
    } else if (cast.to == NDM_F16) {
        narrow_with<2, 0x7BFF, 0x7E00>(in, out, cast.saturate, [](float x) {
            return uint32_t{__half_as_ushort(__float2half_rn(x))};
        });
    } else {
        narrow_with<2, 0x7F7F, 0x7FC0>(in, out, cast.saturate,
                                       [](float x) { return round_magnitude<7, 127>(x); });
    }
}

// ---- To f64 ----

NDMI_DEVICE_INLINE uint64_t f32_to_f64(uint32_t bits, bool saturate)
{
    uint32_t magnitude = bits & ~F32_SIGN;
    uint64_t wide = as_bits(static_cast<double>(__uint_as_float(magnitude)));
    if (magnitude >= F32_INFINITY)
        wide = magnitude > F32_INFINITY ? F64_NAN : F64_INFINITY - saturate;
    return wide | uint64_t{bits & F32_SIGN} << 32;
}

template <int SW, int N>
NDMI_DEVICE_INLINE void to_f64(ndmi_cast cast, const Bits<SW> (&in)[N], uint64_t (&out)[N])
{
    if constexpr (SW >= 8) {
        if (SW == 16 || cast.from == NDM_F64)
            return map(in, out, [](Bits<SW> x) { return real_part(x); });
    }
    if constexpr (SW < 16) {
        if (ndmi_is_signed(cast.from))
            return map(in, out,
                       [](Bits<SW> x) { return as_bits(static_cast<double>(as_signed<SW>(x))); });
        if (!ndmi_is_float(cast.from))
            return map(in, out, [=](Bits<SW> x) {
                return as_bits(static_cast<double>(SW == 1 && cast.from == NDM_BOOL ? x != 0 : x));
            });
        uint32_t single[N];
        floats_to_f32<SW, false>(cast.from, in, single);
        map(single, out, [=](uint32_t x) { return f32_to_f64(x, cast.saturate); });
    }
}

// ---- To integers and bool ----

template <int W> NDMI_DEVICE_INLINE uint64_t largest_integer(bool is_signed)
{
    return ~uint64_t{0} >> (64 - 8 * W) >> is_signed;
}

// These clamp. A NaN gives 0 only from f32 to 32 bits.
NDMI_DEVICE_INLINE void truncate(float x, int32_t &out) { out = __float2int_rz(x); }
NDMI_DEVICE_INLINE void truncate(float x, uint32_t &out) { out = __float2uint_rz(x); }
NDMI_DEVICE_INLINE void truncate(float x, int64_t &out) { out = x != x ? 0 : __float2ll_rz(x); }
NDMI_DEVICE_INLINE void truncate(float x, uint64_t &out) { out = x != x ? 0 : __float2ull_rz(x); }
NDMI_DEVICE_INLINE void truncate(double x, int32_t &out) { out = x != x ? 0 : __double2int_rz(x); }
NDMI_DEVICE_INLINE void truncate(double x, uint32_t &out)
{
    out = x != x ? 0 : __double2uint_rz(x);
}
NDMI_DEVICE_INLINE void truncate(double x, int64_t &out) { out = x != x ? 0 : __double2ll_rz(x); }
NDMI_DEVICE_INLINE void truncate(double x, uint64_t &out) { out = x != x ? 0 : __double2ull_rz(x); }

template <int DW, class Float, int N>
NDMI_DEVICE_INLINE void truncate_all(bool to_signed, const Float (&in)[N], Bits<DW> (&out)[N])
{
    using Signed = std::make_signed_t<Bits<DW>>;
    Signed most = static_cast<Signed>(largest_integer<DW>(to_signed)),
           least = to_signed ? -most - 1 : 0;
    if (DW >= 4 && !to_signed)
        return map(in, out, [](Float x) {
            Bits<DW> whole;
            truncate(x, whole);
            return whole;
        });
    map(in, out, [=](Float x) {
        Signed whole;
        truncate(x, whole);
        return DW >= 4 ? whole : min(max(whole, least), most);
    });
}

template <int SW, int DW, int N>
NDMI_DEVICE_INLINE void floats_to_integers(ndmi_cast cast, const Bits<SW> (&in)[N],
                                           Bits<DW> (&out)[N])
{
    if constexpr (SW >= 8) {
        if (SW == 16 || cast.from == NDM_F64) {
            double values[N];
            map(in, values, [](Bits<SW> x) { return as_double(real_part(x)); });
            return truncate_all<DW>(ndmi_is_signed(cast.to), values, out);
        }
    }
    uint32_t single[N];
    float values[N];
    floats_to_f32<SW, false>(cast.from, in, single);
    map(single, values, [](uint32_t x) { return __uint_as_float(x); });
    truncate_all<DW>(ndmi_is_signed(cast.to), values, out);
}

// Clamps in the source's type, to bounds that do nothing unless the cast saturates.
template <int SW, int DW, int N>
NDMI_DEVICE_INLINE void integers_to_integers(ndmi_cast cast, const Bits<SW> (&in)[N],
                                             Bits<DW> (&out)[N])
{
    using Signed = std::make_signed_t<Bits<SW>>;
    bool from_signed = ndmi_is_signed(cast.from), to_signed = ndmi_is_signed(cast.to);
    uint64_t most = largest_integer<SW>(from_signed);
    if (cast.saturate)
        most = min(most, largest_integer<DW>(to_signed));
    if (!from_signed) {
        auto bound = static_cast<Bits<SW>>(cast.from == NDM_BOOL ? 1 : most);
        return map(in, out, [=](Bits<SW> x) { return min(x, bound); });
    }
    Signed bound = static_cast<Signed>(most), least = cast.saturate && !to_signed ? 0 : -bound - 1;
    map(in, out, [=](Bits<SW> x) { return min(max(as_signed<SW>(x), least), bound); });
}

template <int SW, int N>
NDMI_DEVICE_INLINE void to_bool(int32_t from, const Bits<SW> (&in)[N], uint32_t (&out)[N])
{
    if constexpr (SW == 16) {
        map(in, out, [](Bits128 x) { return ((x.real | x.imaginary) & ~F64_SIGN) != 0; });
    } else {
        uint64_t signs = ndmi_is_float(from) ? 1ULL << (8 * SW - 1) : 0;
        auto mask = static_cast<Bits<SW>>(~(from == NDM_C64 ? signs | F32_SIGN : signs));
        map(in, out, [=](Bits<SW> x) { return (x & mask) != 0; });
    }
}

// ---- All together ----

template <int SW, int DW, int N>
NDMI_DEVICE_INLINE void to_f32_or_c64(ndmi_cast cast, const Bits<SW> (&in)[N], Bits<DW> (&out)[N])
{
    uint32_t real[N];
    to_f32<SW, false>(cast.from, in, real);
    if (ndmi_is_float(cast.from) && ndmi_part(cast.from) != NDM_F32)
        map(real, real, [=](uint32_t x) { return settle(x, cast.saturate); });
#pragma unroll
    for (int k = 0; k < N; k++) {
        out[k] = real[k];
        if constexpr (SW == 16 && DW == 8)
            out[k] |= uint64_t{settle(f64_to_f32<false>(in[k].imaginary), cast.saturate)} << 32;
    }
}

template <int SW, int N>
NDMI_DEVICE_INLINE void to_c128(ndmi_cast cast, const Bits<SW> (&in)[N], Bits128 (&out)[N])
{
    uint64_t real[N];
    to_f64<SW>(cast, in, real);
#pragma unroll
    for (int k = 0; k < N; k++) {
        out[k] = {real[k], 0};
        if constexpr (SW == 8) {
            if (cast.from == NDM_C64)
                out[k].imaginary = f32_to_f64(static_cast<uint32_t>(in[k] >> 32), cast.saturate);
        }
    }
}

// The dtypes differ. Bits above a result's width mean nothing.
template <int SW, int DW, int N>
NDMI_DEVICE_INLINE void convert_all(ndmi_cast cast, const Bits<SW> (&in)[N], Bits<DW> (&out)[N])
{
    if constexpr (DW == 1) {
        if (cast.to == NDM_BOOL)
            return to_bool<SW>(cast.from, in, out);
    }
    if constexpr (DW == 16) {
        to_c128<SW>(cast, in, out);
    } else if (!ndmi_is_float(cast.to)) {
        if constexpr (SW < 16) {
            if (!ndmi_is_float(cast.from))
                return integers_to_integers<SW, DW>(cast, in, out);
        }
        floats_to_integers<SW, DW>(cast, in, out);
    } else if constexpr (DW < 4) {
        uint32_t single[N];
        to_f32<SW, true>(cast.from, in, single);
        narrow<DW>(cast, single, out);
    } else {
        if constexpr (DW == 8) {
            if (cast.to == NDM_F64)
                return to_f64<SW>(cast, in, out);
        }
        to_f32_or_c64<SW, DW>(cast, in, out);
    }
}

// What a kernel is compiled for: two widths, and whether the dtypes differ.
template <int SRC_WIDTH, int DST_WIDTH, bool CASTS> struct Widths {
    static constexpr int src = SRC_WIDTH, dst = DST_WIDTH;
    static constexpr bool casts = CASTS;

    template <int N>
    static NDMI_DEVICE_INLINE void convert(ndmi_cast cast, const Bits<src> (&in)[N],
                                           Bits<dst> (&out)[N])
    {
        if constexpr (CASTS)
            convert_all<src, dst>(cast, in, out);
        else
            map(in, out, [](Bits<src> x) { return x; });
    }

    static NDMI_DEVICE_INLINE Bits<dst> convert(ndmi_cast cast, Bits<src> bits)
    {
        Bits<src> in[1] = {bits};
        Bits<dst> out[1];
        convert(cast, in, out);
        return out[0];
    }

    template <int N>
    static NDMI_DEVICE_INLINE Vector<dst, N> convert(ndmi_cast cast, const Vector<src, N> &vector)
    {
        if constexpr (CASTS) {
            Bits<src> in[N];
            Bits<dst> out[N];
#pragma unroll
            for (int k = 0; k < N; k++)
                in[k] = vector[k];
            convert(cast, in, out);
            return Vector<dst, N>::pack(out);
        } else {
            return vector;
        }
    }
};
