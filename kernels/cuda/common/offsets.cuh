// From an item's number to its offsets.
#pragma once

#include "kernels/cuda/common/launch.cuh"

NDMI_DEVICE_INLINE int64_t divide(int64_t number, int64_t extent, uint64_t magic)
{
    return static_cast<int64_t>(__umul64hi(2 * static_cast<uint64_t>(number), magic) >>
                                (64 - __clzll(extent - 1)));
}

NDMI_DEVICE_INLINE int divide(int number, ndmi_divisor divisor)
{
    return static_cast<int>(__umulhi(2 * static_cast<uint32_t>(number), divisor.magic) >>
                            divisor.shift);
}

// The integer that holds a calculator's item numbers and offsets.
template <class Calculator> using Whole = decltype(Calculator::count);

// Adds the offsets of U items, over the axes from `first` on, for as many roles as `offset` has.
template <class Calculator, int U, int ROLES>
NDMI_DEVICE_INLINE void add_offsets(const Calculator &calc, int first,
                                    Whole<Calculator> (&number)[U],
                                    Whole<Calculator> (&offset)[U][ROLES])
{
    auto add = [&](int k, int u, Whole<Calculator> coordinate) {
#pragma unroll
        for (int role = 0; role < ROLES; role++)
            offset[u][role] += coordinate * calc.axis[k].stride[role];
    };
#pragma unroll 1
    for (int k = first; k < calc.rank - 1; k++) {
        const auto &axis = calc.axis[k];
#pragma unroll
        for (int u = 0; u < U; u++) {
            Whole<Calculator> whole = number[u];
            if constexpr (sizeof whole == 4) {
                number[u] = divide(whole, axis.extent);
                add(k, u, whole - number[u] * static_cast<int>(axis.extent.value));
            } else {
                number[u] = divide(whole, axis.extent, axis.magic);
                add(k, u, whole - number[u] * axis.extent);
            }
        }
    }
    if (first < calc.rank) { // the slowest axis takes what is left
#pragma unroll
        for (int u = 0; u < U; u++)
            add(calc.rank - 1, u, number[u]);
    }
}

// The offsets of a thread's U items. Those past the end get the last item's, so loads need no test.
template <int U, int ROLES, class Int = int64_t> struct Items {
    Int offset[U][ROLES] = {};
    Int left; // items from this thread's first to the end

    template <class Calculator>
    NDMI_DEVICE_INLINE explicit Items(const Calculator &calc,
                                      Int first = static_cast<Int>(first_item<U>()))
        : left(calc.count - first)
    {
        Int number[U];
#pragma unroll
        for (int u = 0; u < U; u++)
            number[u] = min(first + u * THREADS, calc.count - 1);
        add_offsets(calc, 0, number, offset);
    }

    NDMI_DEVICE_INLINE bool exists(int u) const { return u * THREADS < left; }
};

template <int ROLES, class Calculator>
NDMI_DEVICE_INLINE int64_t offset_of(const Calculator &calc, int64_t item, int role)
{
    return Items<1, ROLES, Whole<Calculator>>(calc, static_cast<Whole<Calculator>>(item))
        .offset[0][role];
}

// A small call costs its launch, which grows with the bytes of the kernel's parameters.
template <class Calculator, int AXES> struct SmallCalculator {
    int64_t count;
    int32_t rank;
    std::remove_extent_t<decltype(Calculator::axis)> axis[AXES];

    static bool holds(const Calculator &calc) { return calc.rank <= AXES; }

    static SmallCalculator of(const Calculator &calc)
    {
        SmallCalculator small = {calc.count, calc.rank, {}};
        for (int k = 0; k < calc.rank; k++)
            small.axis[k] = calc.axis[k];
        return small;
    }
};
