// Reading an index, and reporting a bad one.
#pragma once

#include "kernels/cuda/common/fault.cuh"
#include "kernels/cuda/common/offsets.cuh"

template <int W> NDMI_DEVICE_INLINE uint64_t load_extended(const char *address, bool is_signed)
{
    Bits<W> bits = load_aligned<W>(address);
    return is_signed ? int64_t{as_signed<W>(bits)} : bits;
}

// The dtype is looked at once, so that all U loads are in flight together.
template <int U, class Offset>
NDMI_DEVICE_INLINE void load_integers(const char *data, int32_t dtype, uint64_t (&value)[U],
                                      Offset offset)
{
    auto load_all = [&](auto load) {
#pragma unroll
        for (int u = 0; u < U; u++)
            value[u] = load(data + offset(u));
    };
    if (dtype >= NDM_I64)
        load_all([](const char *at) { return load_aligned<8>(at); });
    else if (dtype >= NDM_I32)
        load_all([=](const char *at) { return load_extended<4>(at, dtype == NDM_I32); });
    else if (dtype >= NDM_I16)
        load_all([=](const char *at) { return load_extended<2>(at, dtype == NDM_I16); });
    else
        load_all([=](const char *at) { return load_extended<1>(at, dtype == NDM_I8); });
}

template <int U, class Offset>
NDMI_DEVICE_INLINE void load_indices(const ndmi_index_source &index, uint64_t (&value)[U],
                                     Offset offset)
{
    load_integers(index.data, index.rule.dtype, value, offset);
}

// Gives a coordinate, NDMI_SKIPPED or NDMI_BAD.
NDMI_DEVICE_INLINE int64_t resolve(const ndmi_index_rule &rule, uint64_t value)
{
    uint64_t coordinate = value - static_cast<uint64_t>(rule.base);
    if (coordinate < static_cast<uint64_t>(rule.extent))
        return static_cast<int64_t>(coordinate);
    return rule.mode == NDM_INDEX_SKIP ? NDMI_SKIPPED : ndmi_resolve_index(&rule, value);
}

static __device__ __noinline__ int resolve_outlier32(const ndmi_index_rule &rule, uint64_t value)
{
    return static_cast<int>(ndmi_resolve_index(&rule, value));
}

// The same for U values, in less code, where the extent fits an int. Returns whether one is bad.
template <int U>
NDMI_DEVICE_INLINE bool resolve32(const ndmi_index_rule &rule, const uint64_t (&value)[U],
                                  int (&coordinate)[U])
{
    bool plain = true, bad = false;
#pragma unroll
    for (int u = 0; u < U; u++) {
        uint64_t distance = value[u] - static_cast<uint64_t>(rule.base);
        plain &= distance < static_cast<uint64_t>(rule.extent);
        coordinate[u] = static_cast<int>(distance);
    }
    if (plain)
        return false;
#pragma unroll
    for (int u = 0; u < U; u++) {
        coordinate[u] = resolve_outlier32(rule, value[u]);
        bad |= coordinate[u] == NDMI_BAD;
    }
    return bad;
}

NDMI_DEVICE_INLINE int extent_of(int64_t extent) { return static_cast<int>(extent); }
NDMI_DEVICE_INLINE int extent_of(ndmi_divisor extent) { return static_cast<int>(extent.value); }

// Goes through an index with few values, over the axes along which it moves.
template <class Calculator>
NDMI_DEVICE_INLINE ndmi_index_fault find_first_bad(const ndmi_index_source &index,
                                                   const Calculator &calc)
{
    ndmi_index_fault first = {index.rule, INT64_MAX, 0};
    for (int number = 0; number < index.few_values; number++) {
        int64_t offset = 0, position = 0;
        for (int k = 0, rest = number; k < calc.rank; k++) {
            const auto &axis = calc.axis[k];
            int extent = axis.stride[NDMI_INDEX] ? extent_of(axis.extent) : 1;
            offset += rest % extent * axis.stride[NDMI_INDEX];
            position += rest % extent * axis.stride[NDMI_POSITION];
            rest /= extent;
        }
        uint64_t value[1];
        load_indices(index, value, [=](int) { return offset; });
        if (position < first.position && resolve(index.rule, value[0]) == NDMI_BAD) {
            first.position = position;
            first.value = value[0];
        }
    }
    return first;
}

// Bit u of `bad` stands for the item that is u * THREADS on.
template <class Calculator>
static __device__ __noinline__ void
report_bad_items(const ndmi_index_source &index, const Calculator &calc, int64_t item, uint32_t bad)
{
    if (index.any_bad)
        *index.any_bad = 1;
    if (index.few_values) {
        if (claim_whole_report(index.log))
            seal_report(index.log, find_first_bad(index, calc));
        return;
    }
    for (; bad; bad >>= 1, item += THREADS) {
        if (!(bad & 1))
            continue;
        uint64_t value[1];
        load_indices(index, value,
                     [&](int) { return offset_of<NDMI_ROLES>(calc, item, NDMI_INDEX); });
        report_bad_index(index, offset_of<NDMI_ROLES>(calc, item, NDMI_POSITION), value[0]);
    }
}

// The coordinates of a thread's items, THREADS apart; those past the end are skipped.
template <int U, class Int = int64_t> struct Coordinates {
    Int of[U];
    uint32_t bad = 0;

    template <class Calculator, int ROLES>
    NDMI_DEVICE_INLINE Coordinates(const ndmi_index_source &index, const Calculator &calc,
                                   const Int (&offset)[U][ROLES],
                                   Int first = static_cast<Int>(first_item<U>()))
    {
        uint64_t value[U];
        load_indices(index, value, [&](int u) { return offset[u][NDMI_INDEX]; });
        bool plain = first + (U - 1) * THREADS < calc.count;
#pragma unroll
        for (int u = 0; u < U; u++) {
            uint64_t coordinate = value[u] - static_cast<uint64_t>(index.rule.base);
            plain &= coordinate < static_cast<uint64_t>(index.rule.extent);
            of[u] = static_cast<Int>(coordinate);
        }
        if (plain)
            return;
#pragma unroll
        for (int u = 0; u < U; u++) {
            of[u] = static_cast<Int>(
                first + u * THREADS < calc.count ? resolve(index.rule, value[u]) : NDMI_SKIPPED);
            bad |= uint32_t{of[u] == NDMI_BAD} << u;
        }
    }

    NDMI_DEVICE_INLINE Int operator[](int u) const { return of[u]; }

    // Last in a kernel, where a call has no registers to save.
    template <class Calculator>
    NDMI_DEVICE_INLINE void report(const ndmi_index_source &index, const Calculator &calc,
                                   int64_t first = first_item<U>()) const
    {
        if (bad)
            report_bad_items(index, calc, first, bad);
    }
};

// Reports one item's index if it is bad.
template <class Calculator>
NDMI_DEVICE_INLINE void check_item(const ndmi_index_source &index, const Calculator &calc,
                                   Whole<Calculator> item)
{
    Items<1, 3, Whole<Calculator>> one(calc, item);
    Coordinates<1, Whole<Calculator>>(index, calc, one.offset, item).report(index, calc, item);
}

// For all threads of a block that has met a bad index among some items, once it has nothing else
// to do: a call in the middle of a kernel would cost it registers.
template <class Calculator>
static __device__ __noinline__ void report_items(const ndmi_index_source &index,
                                                 const Calculator &calc, int first, int end)
{
    for (int item = first + static_cast<int>(threadIdx.x); item < end; item += threads())
        check_item(index, calc, item);
    __syncthreads();
}

NDMI_DEVICE_INLINE bool found_bad(const uint32_t *any_bad) { return any_bad && *any_bad; }

// How far a step of the coordinate goes on one side: nowhere, unless that is the table.
NDMI_DEVICE_INLINE int64_t table_step(const ndmi_index_operands &operands, int role)
{
    return operands.scatters == (role == NDMI_DST) ? operands.table_stride : 0;
}
