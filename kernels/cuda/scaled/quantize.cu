// Quantizes, with scales that are given or computed:
//
//     scale[b] = rule(max |src[b, :]|)
//     dst[b, i] = round(src[b, i] / scale[b]) + zero[b]      e.g. (32768, 8192) in blocks of 128
//
// A team of slots holds a block in its registers while it agrees on the largest magnitude, so the
// source is read once.
#include "kernels/cuda/scaled/pieces.cuh"

#include <cuda_fp8.h>

namespace
{

constexpr int N = NDMI_PIECE_VALUES;
constexpr int CLEARS = -1; // in place of a product: a NaN that arithmetic never gives

// Sixteen values of W bytes. With a W of 0, the source has any dtype, and they are f32.
template <int W> struct Source {
    using Piece = Vector<W ? W : 4, N>;

    template <int U, bool ACROSS>
    static NDMI_DEVICE_INLINE void load(Piece (&piece)[U], const ScaledParams &params,
                                        const Places<U, ACROSS> &places)
    {
        if constexpr (W)
            load_pieces(piece, params, places);
        else
            load_any_pieces(piece, params, places);
    }

    // As the bits of an f32.
    static NDMI_DEVICE_INLINE int largest_magnitude(const Piece &piece, int32_t dtype)
    {
        uint32_t most = 0;
#pragma unroll
        for (uint32_t word : piece.word)
            most = W == 2 ? __vmaxu2(most, word & 0x7FFF7FFF) : max(most, word & ~F32_SIGN);
        if (W == 2) {
            most = max(most >> 16, most & 0xFFFF);
            most = dtype == NDM_F16 ? f16_to_f32(most) : most << 16;
        }
        return static_cast<int>(most);
    }

    static NDMI_DEVICE_INLINE void widen(float (&value)[N], const Piece &piece, int32_t dtype)
    {
        if (W == 2 && dtype == NDM_F16) {
#pragma unroll
            for (int k = 0; k < N; k++)
                value[k] = __half2float(
                    __ushort_as_half(static_cast<uint16_t>(piece.word[k / 2] >> k % 2 * 16)));
            return;
        }
#pragma unroll
        for (int k = 0; k < N; k++)
            value[k] = __uint_as_float(W != 2  ? piece[k]
                                       : k % 2 ? piece.word[k / 2] & 0xFFFF0000
                                               : piece.word[k / 2] << 16);
    }
};

NDMI_DEVICE_INLINE void set_factor(Team &team, const ndmi_scaling &scaling, float scale,
                                   float tensor_scale)
{
    float product =
        scaling.nan_clears && scale != scale ? __int_as_float(CLEARS) : scale * tensor_scale;
    team.factor = {product,
                   scaling.reciprocal ? __frcp_rn(tensor_scale) / scale : __frcp_rn(product)};
}

// `maximum` is at least the largest magnitude among the values.
NDMI_DEVICE_INLINE void apply_scale(float (&value)[N], const ndmi_scaling &scaling,
                                    const Team &team, int maximum)
{
    float divisor = team.factor.product, inverse = team.factor.inverse;
    bool is_ordinary =
        inverse >= 0x1p-60F && inverse <= 0x1p60F && __int_as_float(maximum) <= 0x1p60F;
    if (is_ordinary && scaling.reciprocal) {
        map(value, value, [=](float x) { return x * inverse; });
    } else if (is_ordinary) {
        // Given the rounded inverse, one correction gives the rounded quotient. Nothing overflows,
        // and whatever underflows is far below half of the least code. Zeros keep their signs.
        map(value, value, [=](float x) {
            float near = x * inverse;
            return __fmaf_rn(-__fmaf_rn(divisor, near, -x), inverse, near);
        });
    } else if (__float_as_int(divisor) == CLEARS) {
        map(value, value, [](float) { return 0.0F; });
    } else if (maximum > 0) {
        map(value, value, [&](float x) {
            return x == 0 ? x : scaling.reciprocal ? x * inverse : x / divisor;
        });
    }
}

// Shifts a value's code into a word. Codes rise by 4 up to 2, by 2 up to 4, and by 1 up to 6.
// Counted in subnormals, whose bits are their number, the one stretch that is not whole rounds to
// even.
NDMI_DEVICE_INLINE uint32_t append_e2m1(uint32_t word, float value)
{
    constexpr float unit = 0x1p-149F;
    auto stretch = [=](float start) {
        return __saturatef(__fmaf_rn(fabsf(value), 0.5F, -0.5F * start));
    };
    float code =
        __fmaf_rn(stretch(4), unit, __fmaf_rn(stretch(2), 2 * unit, stretch(0) * (4 * unit)));
    return __funnelshift_l(__float_as_uint(value), word, 1) * 8 + __float_as_uint(code);
}

template <int32_t DTYPE> NDMI_DEVICE_INLINE Vector<1, N> encode_f8(const float (&value)[N])
{
#if __CUDA_ARCH__ >= 890
    uint32_t pair[N / 2];
#pragma unroll
    for (int k = 0; k < N / 2; k++)
        pair[k] = __nv_cvt_float2_to_fp8x2({value[2 * k], value[2 * k + 1]}, __NV_SATFINITE,
                                           DTYPE == NDM_F8E4M3 ? __NV_E4M3 : __NV_E5M2);
    Vector<1, N> codes;
    map(Vector<2, N / 2>::pack(pair).word, codes.word, [](uint32_t word) {
        return DTYPE == NDM_F8E4M3 ? word : __vmins4(word, 0x7E7E7E7E); // its NaN is 7F
    });
    return codes;
#else
    uint32_t bits[N];
    map(value, bits, [](float x) { return __float_as_uint(x); });
    narrow<1>({NDM_F32, DTYPE, true}, bits, bits);
    return Vector<1, N>::pack(bits);
#endif
}

// All NaNs here come from arithmetic, so they are positive.
NDMI_DEVICE_INLINE void store_codes(const ScaledParams &params, int u, Slot slot,
                                    const float (&value)[N], const Team &team)
{
    int32_t dtype = params.scaling.operand[NDMI_DST].dtype;
    Vector<1, N> codes;
    if (dtype == NDM_F8E4M3) {
        codes = encode_f8<NDM_F8E4M3>(value);
    } else if (dtype >= NDM_F4E2M1X2) {
        Vector<1, N / 2> pairs = {};
#pragma unroll
        for (int k = N - 1; k >= 0; k--)
            pairs.word[k / 8] = append_e2m1(pairs.word[k / 8], value[k]);
        if (dtype == NDM_F4E2M1X2)
            return store_piece(params, u, slot, pairs);
#pragma unroll
        for (int k = 0; k < codes.words; k++) {
            uint32_t word = pairs.word[k / 2],
                     loose = __byte_perm(word, word >> 4, k % 2 ? 0x7362 : 0x5140);
            codes.word[k] = (loose & 0x08080808) << 4 | (loose & 0x07070707) << 2;
        }
    } else if (dtype == NDM_F8E5M2) {
        codes = encode_f8<NDM_F8E5M2>(value);
    } else {
        int least = dtype == NDM_I8 ? INT8_MIN : 0;
        float zero = team.zero;
        uint32_t code[N];
        map(value, code, [=](float x) {
            return min(max(__float2int_rz(rintf(x) + zero), least), least + UINT8_MAX);
        });
        codes = Vector<1, N>::pack(code);
    }
    store_piece(params, u, slot, codes);
}

// For all threads. Raises each team's maximum to those of its slots.
template <int U> NDMI_DEVICE_INLINE void raise_maxima(int (&maximum)[U], const ScaledParams &params)
{
    int end = 1 << (params.across_shift + params.team_shift), first = 1 << params.across_shift;
#pragma unroll 1
    for (int distance = first; distance < min(end, WARP); distance *= 2)
        map(maximum, maximum,
            [=](int own) { return max(own, __shfl_xor_sync(ALL_LANES, own, distance)); });
    if ((threadIdx.x % WARP & (end - first)) == 0) {
#pragma unroll
        for (int u = 0; u < U; u++)
            atomicMax(&team_of(params, slot_number(u)).maximum, maximum[u]);
    }
    __syncthreads();
}

NDMI_DEVICE_INLINE uint32_t encode_scale(int32_t dtype, float scale)
{
    uint32_t bits[1] = {__float_as_uint(scale)};
    if (dtype == NDM_F8E8M0)
        return ndmi_encode_e8m0(scale);
    if (dtype == NDM_F8E4M3)
        narrow<1>({NDM_F32, NDM_F8E4M3}, bits, bits);
    else if (dtype != NDM_F32)
        narrow<2>({NDM_F32, dtype}, bits, bits);
    return bits[0];
}

NDMI_DEVICE_INLINE void store_scale(int32_t dtype, char *address, uint32_t bits)
{
    if (dtype == NDM_F32)
        store_aligned<4>(address, bits);
    else if (ndmi_float_width(dtype))
        store_aligned<2>(address, bits);
    else
        store_aligned<1>(address, bits);
}

NDMI_DEVICE_INLINE void compute_scale(Team &team, const ndmi_scaling &scaling, float tensor_scale)
{
    int32_t dtype = scaling.operand[NDMI_SCALE].dtype;
    char *stored = scaling.operand[NDMI_SCALE].data + team.offset.scale;
    if (scaling.action == NDMI_RAISE_MAXIMA) {
        if (team.dst != NOWHERE)
            atomicMax(reinterpret_cast<int *>(stored), team.maximum);
        return;
    }
    uint32_t bits = encode_scale(dtype, ndmi_scale_of(&scaling, team.maximum, tensor_scale));
    if (team.dst != NOWHERE)
        store_scale(dtype, stored, bits);
    set_factor(team, scaling, value_of(dtype, bits), tensor_scale);
}

template <int W, int U, bool GIVEN, bool ACROSS>
__global__ void __launch_bounds__(NDMI_MAX_THREADS)
    quantize_kernel(const __grid_constant__ ScaledParams params)
{
    const ndmi_scaling &scaling = params.scaling;
    int32_t from = scaling.operand[NDMI_SRC].dtype;
    typename Source<W>::Piece piece[U];
    const Places<U, ACROSS> places(params);
    await_earlier_work();
    float tensor_scale = tensor_scale_of(scaling);
    Source<W>::load(piece, params, places);
    if constexpr (GIVEN) {
        for_each_team(params, [&](Team &team, int) {
            set_factor(team, scaling, load_given(team, scaling), tensor_scale);
        });
    } else {
        int maximum[U];
        map(piece, maximum,
            [=](const auto &own) { return Source<W>::largest_magnitude(own, from); });
        raise_maxima(maximum, params);
        for_each_team(params, [&](Team &team, int) { compute_scale(team, scaling, tensor_scale); });
        if (!scaling.operand[NDMI_DST].data)
            return;
    }
    __syncthreads();
    for_each_piece<U>(params, [&](int u, Slot slot, const Team &team) {
        float value[N];
        Source<W>::widen(value, piece[u], from);
        apply_scale(value, scaling, team,
                    GIVEN ? Source<W>::largest_magnitude(piece[u], from) : team.maximum);
        store_codes(params, u, slot, value, team);
    });
    store_turned<U>(params, scaling.has_pairs);
}

template <int W, bool ACROSS = false> auto kernel_for(const ndmi_launch *launch)
{
    constexpr int U = W == 2 ? NDMI_SCALED_UNROLL : NDMI_SCALED_UNROLL / 2;
    return launch->kernel == NDMI_CUDA_QUANTIZE_GIVEN ? quantize_kernel<W, U, true, ACROSS>
                                                      : quantize_kernel<W, U, false, ACROSS>;
}

} // namespace

cudaError_t ndmi_launch_quantize(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ScaledParams>(launch);
    int width = ndmi_float_width(params.scaling.operand[NDMI_SRC].dtype);
    if (params.loads_across)
        return start(width == 2 ? kernel_for<2, true>(launch) : kernel_for<4, true>(launch), params,
                     launch, stream);
    return start(width == 2   ? kernel_for<2>(launch)
                 : width == 4 ? kernel_for<4>(launch)
                              : kernel_for<0>(launch),
                 params, launch, stream);
}
