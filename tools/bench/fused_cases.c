/* The fused moves. */
#include "tools/bench/bench.h"

#include <string.h>

/* clang-format off */
#define FUSED(NAME, GROUP, DTYPE, DST_SHAPE, DST_AXES, SRC_SHAPE, ENTRIES, PATTERN, ...) \
    NAME, GROUP, OP_MOVE, NDM_##DTYPE, NDM_##DTYPE, DST, {DST_SHAPE, "", DST_AXES}, 0, ENTRIES, \
    PATTERN, {SRC_SHAPE}, .move = {__VA_ARGS__}
#define CACHE "32768, 8, 16, 128"

static const bench_case fused[] = {
    {FUSED("kv_paged_write_bf16", "fused", BF16, CACHE, "0, 2, 1, 3", "131072, 8, 128", "131072",
           UNIQUE, {2, 0})},
    {FUSED("kv_page_copy_bf16", "fused", BF16, CACHE, "", CACHE, "8192",
           UNIQUE, {1, 1}, .in_place = true)},
    {FUSED("moe_weighted_bf16", "fused", BF16, "8192, 1, 4096", "", "65536, 4096", "8192, 8",
           UNIQUE, {0, 1}, AS_INDEXED, NDM_SUM, NDM_CLEAR, .weighted = true)},
    {FUSED("embedding_bag_f32", "fused", F32, "65536, 128", "", "4194304, 128", "2097152",
           UNIFORM, {0, 1}, BY_OFFSETS, NDM_SUM, NDM_CLEAR, .weighted = true)},
    {FUSED("graph_message_f32", "fused", F32, "1048576, 64", "", "1048576, 64", "8388608",
           UNIFORM, {1, 1}, AS_INDEXED, NDM_SUM, .weighted = true)},
    {FUSED("graph_message_grouped", "fused", F32, "1048576, 64", "", "1048576, 64", "8388608",
           UNIFORM, {1, 1}, GROUPED, NDM_SUM, .weighted = true)},
    {FUSED("segment_mean_f32", "fused", F32, "1048576, 64", "", "8388608, 64", "8388608",
           UNIFORM, {0, 0}, BY_OFFSETS, NDM_MEAN, NDM_CLEAR)},
    {FUSED("deposit_3d_f64", "fused", F64, "256, 256, 256", "", "16777216", "16777216",
           UNIFORM, {3, 0}, AS_INDEXED, NDM_SUM)},
    {FUSED("compress_f32", "fused", F32, "67108864", "", "134217728", "67108864",
           UNIQUE, {0, 1}, MASKED)},

    {FUSED("segment_mean_zipf_f32", "fused_more", F32, "1048576, 64", "", "8388608, 64", "8388608",
           ZIPF, {0, 0}, BY_OFFSETS, NDM_MEAN, NDM_CLEAR)},
    {FUSED("embedding_bag_zipf_f32", "fused_more", F32, "65536, 128", "", "4194304, 128", "2097152",
           ZIPF, {0, 1}, BY_OFFSETS, NDM_SUM, NDM_CLEAR, .weighted = true)},
    {FUSED("graph_message_csr", "fused_more", F32, "1048576, 64", "", "1048576, 64", "8388608",
           UNIFORM, {0, 1}, BY_OFFSETS, NDM_SUM, .weighted = true)},
    {FUSED("kv_append_32_bf16", "fused_more", BF16, "2048, 8, 16, 128", "0, 2, 1, 3", "32, 8, 128",
           "32", UNIQUE, {2, 0}), .launch_bound = true},
    {FUSED("moe_weighted_32_bf16", "fused_more", BF16, "32, 1, 4096", "", "256, 4096", "32, 8",
           UNIQUE, {0, 1}, AS_INDEXED, NDM_SUM, NDM_CLEAR, .weighted = true), .launch_bound = true},
};
/* clang-format on */

int bench_list_fused(bench_case *cases)
{
    memcpy(cases, fused, sizeof fused);
    return sizeof fused / sizeof *fused;
}
