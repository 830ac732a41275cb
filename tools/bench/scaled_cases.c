/* The scaled casts. */
#include "tools/bench/bench.h"

#include <string.h>

/* clang-format off */
#define QUANT(NAME, GROUP, VALUES, CODES, SHAPE, AXES, ...) \
    NAME, GROUP, OP_QUANTIZE, NDM_##VALUES, NDM_##CODES, SRC, {SHAPE, "", AXES}, \
    .scaling = {__VA_ARGS__}
#define DEQUANT(NAME, GROUP, VALUES, CODES, SHAPE, AXES, ...) \
    NAME, GROUP, OP_DEQUANTIZE, NDM_##CODES, NDM_##VALUES, DST, {SHAPE, "", AXES}, \
    .scaling = {__VA_ARGS__}
#define LARGE "32768, 8192"
#define IN_PAIRS .values = {"32768, 4096"}
#define TOKEN "1, -1", NDM_F32
#define GROUP_128 "1, 128", NDM_F32
#define BLOCK_128 "128, 128", NDM_F32
#define MX "1, 32", NDM_F8E8M0, NDM_SCALE_FLOOR
#define NV "1, 16", NDM_F8E4M3, .apply = NDM_APPLY_RECIPROCAL, .tensor_scale = true

static const bench_case scaled[] = {
    {QUANT("quant_token_f8", "scaled", BF16, F8E4M3, LARGE, "", TOKEN)},
    {QUANT("quant_group_f8", "scaled", BF16, F8E4M3, LARGE, "", GROUP_128)},
    {QUANT("quant_block_f8", "scaled", BF16, F8E4M3, LARGE, "", BLOCK_128)},
    {QUANT("quant_group_transposed_f8", "scaled", BF16, F8E4M3, LARGE, "1, 0", GROUP_128)},
    {DEQUANT("dequant_block_f8", "scaled", BF16, F8E4M3, LARGE, "", BLOCK_128)},
    {"normalize_u8_f16", "scaled", OP_DEQUANTIZE, NDM_U8, NDM_F16, SRC,
     {"256, 512, 512, 3", "", "0, 3, 1, 2"}, .scaling = {"-1, 1, -1, -1", NDM_F32, .zero = true}},

    {QUANT("quant_mxfp8", "scaled_more", BF16, F8E4M3, LARGE, "", MX)},
    {QUANT("quant_mxfp4", "scaled_more", BF16, F4E2M1X2, LARGE, "", MX), IN_PAIRS},
    {QUANT("quant_nvfp4", "scaled_more", BF16, F4E2M1X2, LARGE, "", NV), IN_PAIRS},
    {DEQUANT("dequant_mxfp8", "scaled_more", BF16, F8E4M3, LARGE, "", MX)},
    {DEQUANT("dequant_mxfp4", "scaled_more", BF16, F4E2M1X2, LARGE, "", MX), IN_PAIRS},
    {DEQUANT("dequant_nvfp4", "scaled_more", BF16, F4E2M1X2, LARGE, "", NV), IN_PAIRS},
    {QUANT("quant_tensor_f8", "scaled_more", BF16, F8E4M3, LARGE, "", "-1, -1", NDM_F32)},
    {QUANT("quant_token_i8", "scaled_more", BF16, I8, LARGE, "", TOKEN)},
    {QUANT("quant_group_f32_f8", "scaled_more", F32, F8E4M3, LARGE, "", GROUP_128)},
    {QUANT("quant_group_f16_f8", "scaled_more", F16, F8E4M3, LARGE, "", GROUP_128)},
    {QUANT("quant_token_7168_f8", "scaled_more", BF16, F8E4M3, "32768, 7168", "", TOKEN)},
    {QUANT("quant_block_odd_f8", "scaled_more", BF16, F8E4M3, "32707, 8147", "", BLOCK_128)},
    {QUANT("quant_column_f8", "scaled_more", BF16, F8E4M3, LARGE, "", "-1, 1", NDM_F32)},
    {QUANT("quant_block_transposed_f8", "scaled_more", BF16, F8E4M3, LARGE, "1, 0", BLOCK_128)},
    {DEQUANT("dequant_block_transposed_f8", "scaled_more", BF16, F8E4M3, LARGE, "1, 0", BLOCK_128)},
    {DEQUANT("dequant_block_f8_f32", "scaled_more", F32, F8E4M3, LARGE, "", BLOCK_128)},
    {QUANT("quant_token_32_f8", "scaled_more", BF16, F8E4M3, "32, 7168", "", TOKEN),
     .launch_bound = true},
    {QUANT("quant_group_32_f8", "scaled_more", BF16, F8E4M3, "32, 7168", "", GROUP_128),
     .launch_bound = true},
};
/* clang-format on */

int bench_list_scaled(bench_case *cases)
{
    memcpy(cases, scaled, sizeof scaled);
    return sizeof scaled / sizeof *scaled;
}
