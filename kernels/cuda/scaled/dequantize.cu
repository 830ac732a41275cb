// Dequantizes:
//
//     dst[b, i] = (src[b, i] - zero[b]) * scale[b]          e.g. (32768, 8192) in blocks of 128^2
#include "kernels/cuda/scaled/pieces.cuh"

#include <cuda_bf16.h>
#include <cuda_fp8.h>

namespace
{

constexpr int U = NDMI_SCALED_UNROLL;

template <int N>
NDMI_DEVICE_INLINE void decode_f8(float (&value)[N], const Vector<1, N> &codes, int32_t dtype)
{
#pragma unroll
    for (int k = 0; k < N; k += 2) {
#if __CUDA_ARCH__ >= 890
        float2 pair = __half22float2(
            __nv_cvt_fp8x2_to_halfraw2(static_cast<uint16_t>(codes.word[k / 4] >> k % 4 * 8),
                                       dtype == NDM_F8E4M3 ? __NV_E4M3 : __NV_E5M2));
        value[k] = pair.x;
        value[k + 1] = pair.y;
#else
        uint32_t pair[2];
        floats_to_f32<1, false>(dtype, {codes[k], codes[k + 1]}, pair);
        value[k] = __uint_as_float(pair[0]);
        value[k + 1] = __uint_as_float(pair[1]);
#endif
    }
}

// Pairs of f4e2m1x2 fill half of the vector.
template <int N>
NDMI_DEVICE_INLINE void decode(float (&value)[N], const Vector<1, N> &codes, int32_t dtype)
{
    auto each = [&](auto decode_one) {
#pragma unroll
        for (int k = 0; k < N; k++)
            value[k] = decode_one(k);
    };
    if (dtype == NDM_F8E4M3)
        decode_f8(value, codes, NDM_F8E4M3);
    else if (dtype == NDM_F8E5M2)
        decode_f8(value, codes, NDM_F8E5M2);
    else if (dtype == NDM_U8)
        each([&](int k) { return static_cast<float>(codes[k]); });
    else if (dtype == NDM_I8)
        each([&](int k) { return static_cast<float>(as_signed<1>(codes[k])); });
    else // in the low end of f32's range the subnormals line up
        each([&](int k) {
            int top = static_cast<int>(codes.word[0] << (28 - 4 * k));
            return __int_as_float(top >> 6 & static_cast<int>(0x81C00000)) * 0x1p126F;
        });
}

// The hardware's NaN is the largest signed integer, so a minimum makes it the quiet one.
template <int DW, int N>
NDMI_DEVICE_INLINE Vector<DW, N> narrow_results(float (&value)[N], int32_t dtype, bool saturate)
{
    Vector<DW, N> results;
    if constexpr (DW == 4) {
        map(value, results.word,
            [](float x) { return min(__float_as_int(x), int{NDMI_F32_QUIET_NAN}); });
    } else {
        float most = dtype == NDM_F16 ? 65504 : 0x1.FEp127F;
        if (saturate)
            map(value, value, [=](float x) { return fabsf(x) > most ? copysignf(most, x) : x; });
        auto each_pair = [&](auto round, uint32_t nans) {
#pragma unroll
            for (int k = 0; k < N / 2; k++) {
                auto pair = round(value[2 * k], value[2 * k + 1]);
                memcpy(&results.word[k], &pair, sizeof pair);
                results.word[k] = __vmins2(results.word[k], nans);
            }
        };
        if (dtype == NDM_F16)
            each_pair([](float a, float b) { return __floats2half2_rn(a, b); }, 0x7E007E00);
        else
            each_pair([](float a, float b) { return __floats2bfloat162_rn(a, b); }, 0x7FC07FC0);
    }
    return results;
}

__device__ __noinline__ void store_result(const ndmi_scaling &scaling, char *address, float value)
{
    int32_t dtype = scaling.operand[NDMI_DST].dtype;
    bool overflows = dtype == NDM_F8E4M3 && !scaling.saturate && fabsf(value) > 464;
    uint32_t bits = value != value || overflows ? F32_NAN : __float_as_uint(value);
    for_width(dtype, [&](auto width) {
        constexpr int W = decltype(width)::value;
        store_element<W>(address,
                         Widths<4, W, true>::convert({NDM_F32, dtype, scaling.saturate}, bits));
    });
}

// Codes are those of one byte. With a DW of 0, the destination has any other dtype.
template <bool HAS_CODES, int DW, bool ACROSS = false>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, HAS_CODES &&DW ? 6 : 3)
    dequantize_kernel(const __grid_constant__ ScaledParams params)
{
    constexpr int N = DW == 2 ? 8 : 4;
    const ndmi_scaling &scaling = params.scaling;
    const Places<U, ACROSS> places(params);
    Vector<HAS_CODES ? 1 : 4, N> piece[U];
    await_earlier_work();
    float tensor_scale = tensor_scale_of(scaling);
    if constexpr (!HAS_CODES) {
        load_any_pieces(piece, params, places);
    } else if (scaling.has_pairs) {
        Vector<1, N / 2> pairs[U];
        load_pieces(pairs, params, places);
        map(pairs, piece, [](const auto &own) { return Vector<1, N>{{own.word[0]}}; });
    } else {
        load_pieces(piece, params, places);
    }
    for_each_team(params, [&](Team &team, int) {
        team.factor.product = load_given(team, scaling) * tensor_scale;
    });
    __syncthreads();
    for_each_piece<U>(params, [&](int u, Slot slot, const Team &team) {
        float value[N], zero = team.zero, factor = team.factor.product;
        if constexpr (HAS_CODES)
            decode(value, piece[u], scaling.operand[NDMI_SRC].dtype);
        else
            map(piece[u].word, value, [](uint32_t x) { return __uint_as_float(x); });
        map(value, value, [=](float x) { return (x - zero) * factor; });
        if constexpr (DW)
            store_piece(
                params, u, slot,
                narrow_results<DW>(value, scaling.operand[NDMI_DST].dtype, scaling.saturate));
        else
            store_each<N>(params, slot,
                          [&](char *address, int k) { store_result(scaling, address, value[k]); });
    });
    store_turned<U>(params, false);
}

template <int DW> auto kernel_for(const ScaledParams &params)
{
    if (params.loads_across)
        return dequantize_kernel<true, DW, true>;
    return ndmi_is_code(params.scaling.operand[NDMI_SRC].dtype) ? dequantize_kernel<true, DW>
                                                                : dequantize_kernel<false, DW>;
}

} // namespace

cudaError_t ndmi_launch_dequantize(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ScaledParams>(launch);
    int width = ndmi_float_width(params.scaling.operand[NDMI_DST].dtype);
    return start(width == 2   ? kernel_for<2>(params)
                 : width == 4 ? kernel_for<4>(params)
                              : kernel_for<0>(params),
                 params, launch, stream);
}
