/* The table of cases. */
#include "tools/bench/shapes.h"

#include <assert.h>
#include <string.h>

/* clang-format off */
#define MOVE(NAME, GROUP, OP, FROM, TO, VIEWED, SHAPE, SLICES, AXES) \
    NAME, GROUP, OP, NDM_##FROM, NDM_##TO, VIEWED, {SHAPE, SLICES, AXES}
#define COPY(NAME, FROM, TO, ...) {MOVE(NAME, "copies", OP_COPY, FROM, TO, SRC, __VA_ARGS__)}
#define LAYOUT(NAME, ...) {MOVE(NAME, "layouts", __VA_ARGS__)}
#define INDEXING(NAME, OP, DTYPE, TABLE, SHAPE, ...) \
    {MOVE(NAME, "indexing", OP, DTYPE, DTYPE, TABLE, SHAPE, "", ""), __VA_ARGS__}
#define TRANSFER(NAME, FROM, HOST_SIDE, HOST, ...) \
    {MOVE(NAME, "transfers", OP_COPY, FROM, F32, HOST_SIDE, __VA_ARGS__), .host = (HOST)}
#define OFFLOAD(NAME, OP, DTYPE, HOST_SIDE, HOST, SHAPE, AXES, INDICES, PATTERN) \
    {MOVE(NAME, "offload", OP, DTYPE, DTYPE, HOST_SIDE, SHAPE, "", AXES), 0, INDICES, PATTERN, \
     .host = (HOST)}
/* These two give a pair of cases: one by ndm_copy, and one that is held against it. */
#define WINDOW(NAME, FROM, TO, SHAPE, SLICES, AXES, DST_SHAPE, DST_SLICES) \
    {MOVE(NAME "_static", "windows", OP_COPY, FROM, TO, SRC, SHAPE, SLICES, AXES), \
     .values = {DST_SHAPE, DST_SLICES}}, \
    {MOVE(NAME, "windows", OP_COPY, FROM, TO, SRC, SHAPE, SLICES, AXES), \
     .values = {DST_SHAPE, DST_SLICES}, .form = WINDOWED, .original = NAME "_static", \
     .allowance = 1.05}
#define CHECKS_IN(GROUP, NAME, DTYPE, ...) \
    {MOVE("digest_" NAME, GROUP, OP_COPY, DTYPE, DTYPE, SRC, __VA_ARGS__), .form = DIGESTED}, \
    {MOVE("compare_" NAME, GROUP, OP_COPY, DTYPE, DTYPE, SRC, __VA_ARGS__), .form = COMPARED}
#define CHECKS(...) CHECKS_IN("checks", __VA_ARGS__)
#define MORE_CHECKS(...) CHECKS_IN("checks_more", __VA_ARGS__)
#define HALOS(NAME, ARRAY, ALLOWANCE) \
    {MOVE(NAME "_calls", "batches", OP_COPY, F64, F64, ARRAY, "256, 256, 256", "", ""), \
     .form = HALO_CALLS}, \
    {MOVE(NAME, "batches", OP_COPY, F64, F64, ARRAY, "256, 256, 256", "", ""), \
     .form = HALO_BATCH, .original = NAME "_calls", .allowance = (ALLOWANCE)}
/* clang-format on */

static const bench_case copies[] = {
    COPY("dense_f32", F32, F32, "268435456", "", ""),
    COPY("cast_f32_bf16", F32, BF16, "268435456", "", ""),
    COPY("cast_bf16_f32", BF16, F32, "268435456", "", ""),
    COPY("cast_bf16_f8", BF16, F8E4M3, "268435456", "", ""),
    COPY("cast_u8_f32", U8, F32, "268435456", "", ""),
    COPY("cast_i64_i32", I64, I32, "134217728", "", ""),
    COPY("offset_f16_f32", F16, F32, "268435457", "1:", ""),
    COPY("transpose_f32", F32, F32, "16384, 16384", "", "1, 0"),
    COPY("transpose_bf16", BF16, BF16, "16384, 16384", "", "1, 0"),
    COPY("transpose_u8", U8, U8, "32768, 16384", "", "1, 0"),
    COPY("transpose_odd_f32", F32, F32, "10007, 9973", "", "1, 0"),
    COPY("transpose_f32_bf16", F32, BF16, "16384, 16384", "", "1, 0"),
    COPY("nchw_nhwc_f16", F16, F16, "256, 64, 112, 112", "", "0, 2, 3, 1"),
    COPY("hwc_chw_u8_f32", U8, F32, "256, 512, 512, 3", "", "0, 3, 1, 2"),
    COPY("heads_bf16", BF16, BF16, "16, 4096, 32, 128", "", "0, 2, 1, 3"),
    COPY("pencil_c64", C64, C64, "512, 512, 512", "", "2, 0, 1"),
    COPY("reverse6_f32", F32, F32, "24, 20, 28, 18, 22, 26", "", "5, 4, 3, 2, 1, 0"),
    COPY("qubits24_c64", C64, C64, "2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2", "",
         "7, 19, 2, 23, 11, 0, 15, 5, 21, 9, 13, 3, 17, 22, 1, 10, 20, 6, 14, 18, 4, 12, 16, 8"),
    COPY("interior_f64", F64, F64, "514, 514, 514", "1:-1, 1:-1, 1:-1", ""),
    COPY("crop_u8", U8, U8, "128, 1080, 1920, 3", ":, 28:1052, 449:1473", ""),
};

static const bench_case indexing[] = {
    INDEXING("embed_bf16", OP_INDEX_SELECT, BF16, SRC, "128256, 4096", 0, "65536", UNIFORM),
    INDEXING("select_narrow_f32", OP_INDEX_SELECT, F32, SRC, "8388608, 16", 0, "4194304", UNIFORM),
    INDEXING("select_cols_f32", OP_INDEX_SELECT, F32, SRC, "16384, 8192", 1, "4096", UNIFORM),
    INDEXING("gather_last_f32", OP_GATHER, F32, SRC, "8192, 8192", 1, "8192, 8192", UNIFORM),
    INDEXING("kv_write_bf16", OP_INDEX_COPY, BF16, DST, "524288, 1024", 0, "131072", UNIQUE),
    INDEXING("embed_grad_bf16", OP_INDEX_ADD, BF16, DST, "128256, 4096", 0, "65536", ZIPF),
    INDEXING("moe_combine_f32", OP_INDEX_ADD, F32, DST, "8192, 4096", 0, "65536", UNIFORM),
    INDEXING("graph_sum_f32", OP_INDEX_ADD, F32, DST, "1048576, 64", 0, "8388608", UNIFORM),
    INDEXING("scatter_last_f32", OP_SCATTER_ADD, F32, DST, "8192, 8192", 1, "8192, 8192", UNIFORM),
    INDEXING("scatter_flat_f32", OP_SCATTER_ADD, F32, DST, "1048576", 0, "33554432", UNIFORM),
    INDEXING("scatter_hot_f32", OP_SCATTER_ADD, F32, DST, "256", 0, "33554432", UNIFORM),
};

static const bench_case others[] = {
    TRANSFER("up_pinned", F32, SRC, PINNED, "8192, 8192", "", ""),
    TRANSFER("up_pageable", F32, SRC, PAGEABLE, "8192, 8192", "", ""),
    TRANSFER("up_window", F32, SRC, PAGEABLE, "8192, 12288", ":, 100:8292", ""),
    TRANSFER("up_window_pinned", F32, SRC, PINNED, "8192, 12288", ":, 100:8292", ""),
    TRANSFER("up_transposed", F32, SRC, PAGEABLE, "8192, 8192", "", "1, 0"),
    TRANSFER("up_f64_f32", F64, SRC, PAGEABLE, "8192, 8192", "", ""),
    TRANSFER("down_pinned", F32, DST, PINNED, "8192, 8192", "", ""),
    TRANSFER("down_pageable", F32, DST, PAGEABLE, "8192, 8192", "", ""),
    TRANSFER("down_window", F32, DST, PAGEABLE, "8192, 12288", ":, 100:8292", ""),

    OFFLOAD("up_transposed_pinned", OP_COPY, F32, SRC, PINNED, "8192, 8192", "1, 0", "", UNIFORM),
    OFFLOAD("down_transposed_pinned", OP_COPY, F32, DST, PINNED, "8192, 8192", "1, 0", "", UNIFORM),
    OFFLOAD("up_rows_pageable", OP_INDEX_SELECT, BF16, SRC, PAGEABLE, "65536, 4096", "", "8192",
            UNIFORM),
    OFFLOAD("up_rows_pinned", OP_INDEX_SELECT, BF16, SRC, PINNED, "65536, 4096", "", "8192",
            UNIFORM),
    OFFLOAD("down_rows_pageable", OP_INDEX_COPY, BF16, DST, PAGEABLE, "65536, 4096", "", "8192",
            UNIQUE),
    OFFLOAD("down_rows_pinned", OP_INDEX_COPY, BF16, DST, PINNED, "65536, 4096", "", "8192",
            UNIQUE),

    WINDOW("window_rows_f32", F32, F32, "16384, 16384", "3:12003, 5:12005", "", "12288, 12288",
           "7:12007, 11:12011"),
    WINDOW("window_kv_bf16", BF16, BF16, "32, 8, 16384, 128", ":, :, 1001:9193", "",
           "32, 8, 8192, 128", ""),
    WINDOW("window_u8", U8, U8, "32768, 32768", "1:24001, 3:24003", "", "24576, 24576",
           "5:24005, 9:24009"),
    WINDOW("window_f32_bf16", F32, BF16, "16384, 16384", "3:12003, 5:12005", "", "12288, 12288",
           "7:12007, 11:12011"),
    WINDOW("window_transposed_f32", F32, F32, "16384, 16384", "3:12003, 5:12005", "1, 0",
           "12288, 12288", "7:12007, 11:12011"),

    HALOS("halo_pack", SRC, 0.25),
    HALOS("halo_unpack", DST, 1),

    CHECKS("f32", F32, "268435456", "", ""),
    CHECKS("odd_u8", U8, "1000000007", "", ""),
    CHECKS("interior_f64", F64, "514, 514, 514", "1:-1, 1:-1, 1:-1", ""),
    CHECKS("transposed_f32", F32, "16384, 16384", "", "1, 0"),
    CHECKS("transposed_odd_f32", F32, "16381, 16001", "", "1, 0"),
    CHECKS("pencil_f64", F64, "512, 512, 512", "", "2, 0, 1"),
    CHECKS("transposed_bf16", BF16, "32768, 16384", "", "1, 0"),
    CHECKS("transposed_u8", U8, "32768, 32768", "", "1, 0"),
    CHECKS("channels_last_f16", F16, "640, 56, 56, 256", "", "0, 3, 1, 2"),
    CHECKS("channels_last_64_u8", U8, "1280, 112, 112, 64", "", "0, 3, 1, 2"),
    CHECKS("channels_last_3_u8", U8, "1280, 512, 512, 3", "", "0, 3, 1, 2"),
    CHECKS("channels_last_3_f16", F16, "3000, 225, 225, 3", "", "0, 3, 1, 2"),
    CHECKS("channels_last_odd_u8", U8, "6000, 225, 225, 3", "", "0, 3, 1, 2"),
    CHECKS("channels_last_3_f32", F32, "320, 512, 512, 3", "", "0, 3, 1, 2"),
    CHECKS("channels_last_28_f16", F16, "1280, 28, 28, 512", "", "0, 3, 1, 2"),
    CHECKS("channels_last_14_f16", F16, "2560, 14, 14, 1024", "", "0, 3, 1, 2"),
    CHECKS("channels_last_7_f16", F16, "5120, 7, 7, 2048", "", "0, 3, 1, 2"),
    CHECKS("channels_first_f16", F16, "2560, 64, 56, 56", "", "0, 2, 3, 1"),
    CHECKS("channels_first_3_u8", U8, "7000, 3, 224, 224", "", "0, 2, 3, 1"),
    CHECKS("window_f16", F16, "131072, 4096", ":, 1:-2", ""),
    CHECKS("crop_u8", U8, "320, 1080, 1920, 3", ":, 28:1052, 449:1473", ""),
    CHECKS("transposed_odd_bf16", BF16, "32749, 16001", "", "1, 0"),
    CHECKS("transposed_odd_u8", U8, "32749, 32003", "", "1, 0"),
    CHECKS("small_matrices_f16", F16, "52000, 100, 100", "", "0, 2, 1"),
    CHECKS("tiny_matrices_f32", F32, "4000000, 8, 8", "", "0, 2, 1"),
    CHECKS("small_images_f16", F16, "170000, 32, 32, 3", "", "0, 3, 1, 2"),
    {MOVE("compare_differing_f32", "checks", OP_COPY, F32, F32, SRC, "268435456", "", ""),
     .form = DIFFERING},
    MORE_CHECKS("channels_last_7_u8", U8, "10240, 7, 7, 2048", "", "0, 3, 1, 2"),
    MORE_CHECKS("small_images_u8", U8, "340000, 32, 32, 3", "", "0, 3, 1, 2"),
    MORE_CHECKS("matrices_u8", U8, "1000, 1000, 1000", "", "0, 2, 1"),
    MORE_CHECKS("turned_images_u8", U8, "1280, 512, 512, 3", "", "0, 2, 1, 3"),
    MORE_CHECKS("short_rows_u8", U8, "10000000, 103", ":, 1:-2", ""),

    LAYOUT("reversed_f32", OP_COPY, F32, F32, SRC, "134217728", "::-1", ""),
    LAYOUT("reversed_u8", OP_COPY, U8, U8, SRC, "16384, 32767", ":, ::-1", ""),
    LAYOUT("rgb_bgr_u8", OP_COPY, U8, U8, SRC, "64, 1080, 1920, 3", ":, :, :, ::-1", ""),
    LAYOUT("rgba_planes_u8", OP_COPY, U8, U8, SRC, "64, 1080, 1920, 4", "", "0, 3, 1, 2"),
    LAYOUT("tall_transpose_f32", OP_COPY, F32, F32, SRC, "4194304, 32", "", "1, 0"),
    LAYOUT("chw_hwc_f32_u8", OP_COPY, F32, U8, SRC, "256, 3, 512, 512", "", "0, 2, 3, 1"),
    LAYOUT("stepped_f32", OP_COPY, F32, F32, SRC, "16384, 16384", "::2, ::2", ""),
    LAYOUT("stepped_transpose_f16", OP_COPY, F16, F16, SRC, "16384, 32768", ":, ::2", "1, 0"),
    LAYOUT("short_rows_f32", OP_COPY, F32, F32, SRC, "8388608, 16", ":, :13", ""),
    LAYOUT("into_window_f16", OP_COPY, F32, F16, DST, "16384, 16384", "1:-1, 3:-2", ""),
    LAYOUT("into_transposed_f32", OP_COPY, F32, F32, DST, "12000, 12000", "5:, 3:", "1, 0"),
    LAYOUT("into_stepped_f32", OP_COPY, F32, F32, DST, "8192, 16384", ":, ::2", ""),
    LAYOUT("fill_window_u8", OP_FILL, U8, U8, DST, "32768, 32768", "1:-1, 3:-2", ""),
    LAYOUT("fill_stepped_f64", OP_FILL, F64, F64, DST, "8192, 16384", ":, ::2", ""),

    {MOVE("small_transpose_f32_f16", "small", OP_COPY, F32, F16, SRC, "32, 32", "", "1, 0"),
     .launch_bound = true},
};

/* A contiguous array, of which the wider side takes 512 MiB. */
static bench_case dense_case(op_kind op, int32_t from, int32_t to)
{
    bench_case c = {.group = op == OP_FILL ? "fills" : "casts",
                    .op = op,
                    .from = from,
                    .to = to,
                    .view_of = op == OP_FILL ? DST : SRC};
    size_t wider = ndm_dtype_size(ndm_dtype_size(from) > ndm_dtype_size(to) ? from : to);
    if (op == OP_FILL)
        snprintf(c.name, sizeof c.name, "fill_%s", ndm_dtype_name(to));
    else
        snprintf(c.name, sizeof c.name, "%s_to_%s", ndm_dtype_name(from), ndm_dtype_name(to));
    snprintf(c.viewed.shape, sizeof c.viewed.shape, "%zu", ((size_t)512 << 20) / wider);
    return c;
}

/* A permutation, other than the identity, of an array of 200 to 800 MB. */
static bench_case sweep_case(uint64_t seed, int number)
{
    static const int32_t dtypes[] = {NDM_U8, NDM_F16, NDM_F32, NDM_F64, NDM_C128};
    rng r = rng_stream(seed, (uint64_t)number);
    int32_t dtype = dtypes[rng_below(&r, 5)];
    int rank = (int)rng_between(&r, 2, 8);
    int64_t shape[NDM_MAX_RANK] = {0}, bytes = 0, width = (int64_t)ndm_dtype_size(dtype);
    while (bytes < 200000000 || bytes > 800000000) {
        bench_draw_shape(&r, shape, rank,
                         (double)rng_between(&r, 200000000, 800000000) / (double)width);
        bytes = width;
        for (int k = 0; k < rank; k++)
            bytes *= shape[k];
    }
    bench_case c = {.group = "sweep", .op = OP_COPY, .from = dtype, .to = dtype, .view_of = SRC};
    snprintf(c.name, sizeof c.name, "sweep_%03d_%s", number, ndm_dtype_name(dtype));
    bench_print_numbers(c.viewed.shape, sizeof c.viewed.shape, shape, rank);
    bench_draw_axes(&r, &c.viewed, rank);
    return c;
}

static int list_table(bench_case *cases, const bench_case *table, size_t bytes)
{
    memcpy(cases, table, bytes);
    return (int)(bytes / sizeof *table);
}

int bench_list_cases(bench_case *cases, uint64_t seed)
{
    enum { ORIGINALS = sizeof indexing / sizeof *indexing, SWEEP = 200 };
    int count = list_table(cases, copies, sizeof copies);
    count += list_table(cases + count, indexing, sizeof indexing);
    count += bench_list_fused(cases + count);
    count += bench_list_scaled(cases + count);
    count += list_table(cases + count, others, sizeof others);
    count += bench_list_small_indexing(cases + count);
    count += bench_list_any_order(cases + count, indexing, ORIGINALS);
    count += bench_list_variants(cases + count, indexing, ORIGINALS);
    count += bench_list_index_sweep(cases + count, seed);
    count += bench_list_sparse(cases + count);
    count += bench_list_ladders(cases + count);
    count += bench_list_mixed_sweep(cases + count, seed);
    count += bench_list_cliffs(cases + count);
    count += bench_list_cpu_cases(cases + count);
    for (int32_t from = NDM_BOOL; from <= NDM_C128; from++)
        for (int32_t to = NDM_BOOL; to <= NDM_C128; to++)
            cases[count++] = dense_case(OP_COPY, from, to);
    for (int32_t dtype = NDM_BOOL; dtype <= NDM_C128; dtype++)
        cases[count++] = dense_case(OP_FILL, dtype, dtype);
    for (int number = 0; number < SWEEP; number++)
        cases[count++] = sweep_case(seed, number);
    assert(count <= BENCH_MAX_CASES);
    return count;
}
