// Elements whose widths are known only at run time. They cost calls, and spare the build a kernel
// for each pair of widths.
#pragma once

#include "kernels/cuda/common/convert.cuh"

// Calls function(std::integral_constant<int, width>) on the device.
template <class Function> NDMI_DEVICE_INLINE auto for_width(int32_t dtype, Function function)
{
    switch (ndmi_width(dtype)) {
    case 1: return function(std::integral_constant<int, 1>{});
    case 2: return function(std::integral_constant<int, 2>{});
    case 4: return function(std::integral_constant<int, 4>{});
    case 8: return function(std::integral_constant<int, 8>{});
    default: return function(std::integral_constant<int, 16>{});
    }
}

// Clears the bits above the element's width.
template <int W> NDMI_DEVICE_INLINE Bits128 to_any(Bits<W> bits)
{
    if constexpr (W == 16)
        return bits;
    else
        return {static_cast<Stored<W>>(bits), 0};
}

template <int W> NDMI_DEVICE_INLINE Bits<W> from_any(Bits128 bits)
{
    if constexpr (W == 16)
        return bits;
    else
        return static_cast<Stored<W>>(bits.real);
}

NDMI_DEVICE_INLINE Bits128 load_any(int32_t dtype, const char *address)
{
    return for_width(dtype, [&](auto width) {
        constexpr int W = decltype(width)::value;
        return to_any<W>(load_element<W>(address));
    });
}

NDMI_DEVICE_INLINE void store_any(int32_t dtype, char *address, Bits128 bits)
{
    for_width(dtype, [&](auto width) {
        constexpr int W = decltype(width)::value;
        store_element<W>(address, from_any<W>(bits));
    });
}

static __device__ __noinline__ Bits128 convert_any(ndmi_cast cast, Bits128 bits)
{
    return for_width(cast.from, [&](auto src) {
        return for_width(cast.to, [&](auto dst) {
            constexpr int SW = decltype(src)::value, DW = decltype(dst)::value;
            return to_any<DW>(
                Widths<SW, DW, (SW < 16 || DW < 16)>::convert(cast, from_any<SW>(bits)));
        });
    });
}

NDMI_DEVICE_INLINE Bits128 cast_any(ndmi_cast cast, Bits128 bits)
{
    return cast.from == cast.to ? bits : convert_any(cast, bits);
}
