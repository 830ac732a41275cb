/* The kernels that a route can start. */
#ifndef NDMI_CUDA_KERNEL_LIST_H
#define NDMI_CUDA_KERNEL_LIST_H

/* X(constant, name in logs, launcher, whether other routes can do its work). `ndmove bench` names
 * the first here that a call used, so helpers come after the kernels that they serve. */
#define NDMI_CUDA_KERNEL_LIST(X)                                        \
    X(GATHER, gather, gather, false)                                    \
    X(GATHER32, gather32, gather32, true)                               \
    X(GATHER_TILED, gather_tiled, gather_tiled, true)                   \
    X(GATHER_SHARED, gather_shared, gather_shared, true)                \
    X(SCATTER, scatter, gather, false)                                  \
    X(SCATTER32, scatter32, gather32, true)                             \
    X(SCATTER_TILED, scatter_tiled, gather_tiled, true)                 \
    X(ASSIGN_SMALL, assign_small, assign_small, true)                   \
    X(REDUCE_SMALL, reduce_small, reduce_small, true)                   \
    X(BOX_BINS, box_bins, box_bins, true)                               \
    X(FILTER_BINS, filter_bins, bucket_bins, true)                      \
    X(BUCKET_BINS, bucket_bins, bucket_bins, true)                      \
    X(REDUCE_VECTORS, reduce_vectors, segmented, true)                  \
    X(REDUCE_ELEMENTS, reduce_elements, segmented, false)               \
    X(REDUCE_ANY, reduce_any, segmented, false)                         \
    X(HISTOGRAM, histogram, histogram, true)                            \
    X(ATOMICS, atomics, atomics, true)                                  \
    X(MOVE_ENTRIES, move_entries, move_entries, true)                   \
    X(MOVE_SEGMENTS, move_segments, move_segments, false)               \
    X(MOVE_STREAM, move_stream, move_stream, true)                      \
    X(GROUP, group, group, false)                                       \
    X(NONZERO, nonzero, nonzero, false)                                 \
    X(DOT, dot, dot, false)                                             \
    X(QUANTIZE_GIVEN, quantize_given, quantize, false)                  \
    X(QUANTIZE, quantize, quantize, false)                              \
    X(MAXIMA, maxima, quantize, false)                                  \
    X(DEQUANTIZE, dequantize, dequantize, false)                        \
    X(COMPARE_RUNS, compare_runs, compare_runs, false)                  \
    X(DIGEST_RUNS, digest_runs, digest_runs, false)                     \
    X(DIGEST_IN_PLACE, digest_in_place, digest_in_place, false)         \
    X(COMPARE_SLABS, compare_slabs, inspect_slabs, false)               \
    X(DIGEST_SLABS, digest_slabs, inspect_slabs, false)                 \
    X(COMPARE_LINES, compare_lines, inspect_lines, false)               \
    X(DIGEST_LINES, digest_lines, inspect_lines, false)                 \
    X(COMPARE, compare, inspect, false)                                 \
    X(DIGEST, digest, inspect, false)                                   \
    X(DENSE, dense, dense, true)                                        \
    X(ROWS, rows, rows, true)                                           \
    X(REGISTER_TRANSPOSE, register_transpose, register_transpose, true) \
    X(TILES, tiles, tiles, true)                                        \
    X(STEPPED_TILES, stepped_tiles, tiles, true)                        \
    X(FEW_ELEMENTS, few_elements, elements, true)                       \
    X(ELEMENTS, elements, elements, false)                              \
    X(FILL_ROWS, fill_rows, fill, true)                                 \
    X(FILL_ELEMENTS, fill_elements, fill, false)                        \
    X(BATCH, batch, batch, true)                                        \
    X(WINDOW, window, window, false)                                    \
    X(CHECK, check, check, false)                                       \
    X(FIND_LAST_WRITERS, find_last_writers, last_writers, false)        \
    X(KEEP_LAST_WRITERS, keep_last_writers, last_writers, false)        \
    X(KEYS, keys, keys, false)                                          \
    X(SORT, sort, sort, false)                                          \
    X(SEGMENTS, segments, segments, false)                              \
    X(PARTITION, partition, partition, false)                           \
    X(STREAM_CHECK, stream_check, stream_check, false)                  \
    X(MOVE_SPREAD, move_spread, move_segments, true)                    \
    X(MOVE_SCREEN, move_screen, move_check, true)                       \
    X(MOVE_CHECK, move_check, move_check, false)                        \
    X(MOVE_KEYS, move_keys, move_keys, false)                           \
    X(NONZERO_FLAGS, nonzero_flags, nonzero, false)                     \
    X(NONZERO_SCAN, nonzero_scan, nonzero, false)                       \
    X(MERGE, merge, merge, false)

/* A transfer is the driver's work, but logs and counts treat it as a kernel. */
#define NDMI_CUDA_CONSTANT(constant, ...) NDMI_CUDA_##constant,
enum { NDMI_CUDA_KERNEL_LIST(NDMI_CUDA_CONSTANT) NDMI_CUDA_TRANSFER, NDMI_CUDA_KERNELS };

#endif
