// The running totals of some elements of one destination row. An Arithmetic has:
//   N, BATCH      the elements of a piece, and the pieces that a thread loads together
//   Sum, Loaded   an accumulator, and a piece of the source in registers
//   Weight        what a thread that has resolved an entry hands to those that apply it
//   One           the same arithmetic for one element
#pragma once

#include "kernels/cuda/fused/entries.cuh"
#include "kernels/cuda/scatter/reducer.cuh"

template <class T> NDMI_DEVICE_INLINE T multiply(T a, T b)
{
    return as_bits(as_float(a) * as_float(b));
}

template <class T> NDMI_DEVICE_INLINE T divide_by_count(T sum, int64_t count)
{
    return as_bits(as_float(sum) / static_cast<decltype(as_float(sum))>(count));
}

// For the kinds of Reducer<W>, with aligned operands and a weight that is the same along a line.
template <int W, int LENGTH> struct TypedArithmetic {
    static constexpr int N = LENGTH, BATCH = 4;
    using R = Reducer<W>;
    using One = TypedArithmetic<W, 1>;
    using Sum = Bits<W>;
    using Weight = Sum;
    using Loaded = Vector<W, N>;

    static NDMI_DEVICE_INLINE Sum from_bits(uint64_t bits) { return static_cast<Sum>(bits); }
    static NDMI_DEVICE_INLINE Loaded load(const ndmi_fused_params &, const char *src)
    {
        return Loaded::load(src);
    }

    // The dtype is looked at once, so that all U loads are in flight together.
    template <int U, class Offset>
    static NDMI_DEVICE_INLINE void find_weights(const ndmi_fused_params &params,
                                                Weight (&weight)[U], Offset offset)
    {
        constexpr int32_t OWN = W == 8 ? NDM_F64 : NDM_F32;
        int32_t dtype = params.fusion.weight_dtype;
        auto load_all = [&](auto load) {
#pragma unroll
            for (int u = 0; u < U; u++)
                weight[u] = load(params.fusion.weight + offset(u));
        };
        if (dtype == OWN)
            load_all([](const char *at) { return load_aligned<sizeof(Sum)>(at); });
        else if (W < 8 && dtype == NDM_BF16)
            load_all([](const char *at) { return load_aligned<2>(at) << 16; });
        else
            load_all([=](const char *at) {
                return from_bits(convert_any({dtype, OWN, false}, load_anywhere(dtype, at)).real);
            });
    }

    static NDMI_DEVICE_INLINE void unpack(const ndmi_fused_params &params, const Loaded &in,
                                          Sum (&term)[N])
    {
        int32_t from = params.op.cast.from;
#pragma unroll
        for (int k = 0; k < N; k++)
            term[k] = in[k];
        if constexpr (W == 2) {
            if (from == NDM_BF16)
                map(term, term, [](Sum x) { return x << 16; });
            else if (from == NDM_F16)
                map(term, term, [](Sum x) { return widen_f16(x); });
        }
    }

    static NDMI_DEVICE_INLINE void make_terms(const ndmi_fused_params &params, const Loaded &in,
                                              Weight weight, int64_t, Sum (&term)[N])
    {
        unpack(params, in, term);
        if (params.fusion.weight)
            map(term, term, [=](Sum x) { return multiply(x, weight); });
    }

    template <class Function>
    static NDMI_DEVICE_INLINE void with_operation(const ndmi_reduction &op, Function function)
    {
        if (op.reduction == 0)
            function([](Sum, Sum x) { return x; });
        else if (ndmi_is_float(op.cast.to))
            with_float_operation<Sum, true>(
                op.reduction, [](Sum x) { return x; }, function);
        else
            with_integer_operation(op.reduction, Sum{ndmi_is_signed(op.cast.to)} << (8 * W - 1),
                                   function);
    }

    static NDMI_DEVICE_INLINE auto places(const ndmi_fused_params &params, char *dst)
    {
        return [&params, dst](auto function) {
#pragma unroll
            for (int k = 0; k < N; k++)
                function(k, dst + k * params.line.stride[NDMI_DST]);
        };
    }

    static NDMI_DEVICE_INLINE void load_sums(const ndmi_fused_params &params, char *dst,
                                             Sum (&sum)[N])
    {
        if (N == 1 || !params.stores_vectors)
            return R::load_sums(params.op, places(params, dst), sum);
        Loaded old = Loaded::load(dst);
#pragma unroll
        for (int k = 0; k < N; k++)
            sum[k] = R::start(params.op, old[k]);
    }

    // Sums of zero bits are stored as zero bits.
    static NDMI_DEVICE_INLINE void store_sums(const ndmi_fused_params &params, char *dst,
                                              Sum (&sum)[N], int64_t divisor)
    {
        if (divisor > 1)
            map(sum, sum, [=](Sum x) { return divide_by_count(x, divisor); });
        if (N == 1 || !params.stores_vectors)
            return R::store_sums(params.op, places(params, dst), sum);
        R::finish(params.op, sum);
        Loaded::pack(sum).store(dst);
    }

    static NDMI_DEVICE_INLINE bool differ(Sum a, Sum b) { return a != b; }
};

// For everything else, an element at a time. Each thread loads its own weight.
struct AnyArithmetic {
    static constexpr int N = 1, BATCH = 1;
    using One = AnyArithmetic;
    using Sum = Bits128;
    using Weight = int64_t; // an offset
    using Loaded = Bits128;

    // An assignment with no weight keeps the source's bits, and never passes through an
    // accumulator.
    static NDMI_DEVICE_INLINE bool is_plain(const ndmi_fused_params &params)
    {
        return !params.op.reduction && !params.fusion.weight;
    }

    static NDMI_DEVICE_INLINE Sum from_bits(uint64_t bits) { return {bits, 0}; }
    template <int U, class Offset>
    static NDMI_DEVICE_INLINE void find_weights(const ndmi_fused_params &, Weight (&weight)[U],
                                                Offset offset)
    {
#pragma unroll
        for (int u = 0; u < U; u++)
            weight[u] = offset(u);
    }
    static NDMI_DEVICE_INLINE Loaded load(const ndmi_fused_params &params, const char *src)
    {
        return load_anywhere(params.op.cast.from, src);
    }

    static NDMI_DEVICE_INLINE void make_terms(const ndmi_fused_params &params, const Loaded &in,
                                              Weight offset, int64_t column, Sum (&term)[1])
    {
        const ndmi_fusion &fusion = params.fusion;
        int32_t accumulator = ndmi_accumulator(params.op.cast.to);
        term[0] = is_plain(params) ? cast_any(params.op.cast, in)
                                   : cast_to_accumulator(params.op.cast, in);
        if (!fusion.weight)
            return;
        const char *address = fusion.weight + offset + column * params.line.stride[NDMI_WEIGHT];
        Bits128 weight = cast_any({fusion.weight_dtype, accumulator, false},
                                  load_anywhere(fusion.weight_dtype, address));
        term[0] =
            by_part(accumulator, term[0], weight, [](auto a, auto b) { return multiply(a, b); });
    }

    template <class Function>
    static NDMI_DEVICE_INLINE void with_operation(const ndmi_reduction &op, Function function)
    {
        if (op.reduction == 0)
            function([](Sum, Sum x) { return x; });
        else
            AnyReducer::with_operation(op, function);
    }

    static NDMI_DEVICE_INLINE void load_sums(const ndmi_fused_params &params, char *dst,
                                             Sum (&sum)[1])
    {
        int32_t dtype = params.op.cast.to;
        sum[0] = cast_any({dtype, ndmi_accumulator(dtype), false}, load_anywhere(dtype, dst));
        if (dtype == NDM_BOOL) // so that an equal entry changes no bit
            sum[0].real = sum[0].real != 0;
    }

    static NDMI_DEVICE_INLINE void store_sums(const ndmi_fused_params &params, char *dst,
                                              Sum (&sum)[1], int64_t divisor)
    {
        ndmi_cast cast = params.op.cast;
        if (divisor > 1)
            sum[0] = by_part(cast.to, sum[0], sum[0],
                             [=](auto x, auto) { return divide_by_count(x, divisor); });
        store_anywhere(cast.to, dst, is_plain(params) ? sum[0] : finish_any_sum(cast, sum[0]));
    }

    static NDMI_DEVICE_INLINE bool differ(Sum a, Sum b) { return a.real != b.real; }
};

// Where some elements of a destination row lie.
struct Site {
    int64_t key, line, column;

    NDMI_DEVICE_INLINE int64_t offset(const ndmi_fused_params &params, int role) const
    {
        return (line ? map_number(params.fusion, params.fusion.line[role], line) : 0) +
               column * params.line.stride[role];
    }

    NDMI_DEVICE_INLINE char *dst(const ndmi_fused_params &params) const
    {
        return params.dst + map_number(params.fusion, params.fusion.dst_row, key) +
               offset(params, NDMI_DST);
    }
};

template <class A, bool ARG> struct Total {
    using Sum = typename A::Sum;
    static constexpr int N = A::N;
    const ndmi_fused_params &params;
    Sum sum[N];
    int64_t winner[ARG ? N : 1];
    int64_t taken = 0;

    NDMI_DEVICE_INLINE bool includes_self() const
    {
        return params.fusion.start == NDM_INCLUDE_SELF && params.op.reduction;
    }

    // `dst` is NULL if no entry will come.
    NDMI_DEVICE_INLINE Total(const ndmi_fused_params &params, char *dst) : params(params)
    {
        Sum identity = A::from_bits(params.identity);
#pragma unroll
        for (int k = 0; k < N; k++)
            sum[k] = identity, winner[ARG ? k : 0] = params.fusion.entries;
        if (dst && includes_self())
            A::load_sums(params, dst, sum);
    }

    // A min or max keeps its bits unless it is beaten.
    template <class Combine>
    NDMI_DEVICE_INLINE void apply(const Sum (&term)[N], int64_t entry, Combine combine)
    {
#pragma unroll
        for (int k = 0; k < N; k++) {
            Sum next = combine(sum[k], term[k]);
            if (ARG && (A::differ(next, sum[k]) || (taken == 0 && !includes_self())))
                winner[ARG ? k : 0] = entry;
            sum[k] = next;
        }
        taken++;
    }

    NDMI_DEVICE_INLINE void store(const Site &site, int64_t counted)
    {
        const ndmi_fusion &fusion = params.fusion;
        if (taken == 0)
            map(sum, sum, [](Sum) { return Sum{}; });
        if (taken > 0 || fusion.start == NDM_CLEAR || (fusion.zeroes_skipped && site.key < counted))
            A::store_sums(params, site.dst(params), sum,
                          params.divides ? taken + includes_self() : 1);
        if (ARG && fusion.arg) {
            char *arg = fusion.arg + map_number(fusion, fusion.arg_row, site.key) +
                        site.offset(params, NDMI_ARG);
#pragma unroll
            for (int k = 0; k < N; k++)
                store_position(arg + k * params.line.stride[NDMI_ARG], fusion.arg_dtype,
                               fusion.base + winner[ARG ? k : 0]);
        }
    }
};

// Calls function(TypedArithmetic<...>{}) for a source of that width, in pieces of 16 bytes or one
// element.
template <class Function> auto with_typed_arithmetic(int width, int piece_bytes, Function function)
{
    auto with_piece = [&](auto constant) {
        constexpr int W = decltype(constant)::value;
        return piece_bytes == 16 ? function(TypedArithmetic<W, 16 / W>{})
                                 : function(TypedArithmetic<W, 1>{});
    };
    return width == 2   ? with_piece(std::integral_constant<int, 2>{})
           : width == 4 ? with_piece(std::integral_constant<int, 4>{})
                        : with_piece(std::integral_constant<int, 8>{});
}
