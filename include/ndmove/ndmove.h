/* ndmove: copy, cast, fill, gather and scatter, with the same bits on every backend.
 *
 * This header is the API reference. It compiles as C99 and as C++11. */
#ifndef NDMOVE_NDMOVE_H
#define NDMOVE_NDMOVE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

#define NDM_VERSION_MAJOR 0
#define NDM_VERSION_MINOR 2
#define NDM_VERSION_PATCH 0

/* The loaded library's version, as "MAJOR.MINOR.PATCH". */
const char *ndm_version(void);

/* ---- Statuses ----
 *
 * A call that fails has written nothing and its context still works, with two exceptions:
 * NDM_ERR_DEVICE, and a bad index in a read: ndm_index_select, ndm_gather, a move like them, or
 * ndm_index_dot.
 * With several faults, the status is the first of ARGUMENT, DTYPE, SHAPE, OVERLAP, INDEX. */

typedef int32_t ndm_status;
enum {
    NDM_OK = 0,
    NDM_ERR_ARGUMENT = 1,   /* NULL, a bad axis or option, read-only or misplaced memory */
    NDM_ERR_SHAPE = 2,      /* a bad rank or extent, a size past 63 bits, shapes that differ */
    NDM_ERR_DTYPE = 3,      /* an unknown dtype, or one that the operand cannot have */
    NDM_ERR_INDEX = 4,      /* an index outside its axis */
    NDM_ERR_OVERLAP = 5,    /* a destination that names an element twice */
    NDM_ERR_MEMORY = 6,     /* out of host or device memory */
    NDM_ERR_DEVICE = 7,     /* a device that is missing or has failed */
    NDM_ERR_UNSUPPORTED = 8 /* well formed, but not possible here */
};

/* A few static words for a status. */
const char *ndm_status_text(ndm_status status);

/* This thread's latest failure, with the operand and the values; "" before the first. The text
 * lasts until the thread's next failure. */
const char *ndm_last_error(void);

/* ---- Dtypes ---- */

enum {
    NDM_BOOL = 1,
    NDM_I8 = 2,
    NDM_U8 = 3,
    NDM_I16 = 4,
    NDM_U16 = 5,
    NDM_I32 = 6,
    NDM_U32 = 7,
    NDM_I64 = 8,
    NDM_U64 = 9,
    NDM_F8E4M3 = 10, /* the "fn" format: no infinity, largest value 448 */
    NDM_F8E5M2 = 11,
    NDM_F16 = 12,
    NDM_BF16 = 13,
    NDM_F32 = 14,
    NDM_F64 = 15,
    NDM_C64 = 16,  /* two f32: real, imaginary */
    NDM_C128 = 17, /* two f64 */
    /* Storage for scaled casts, a byte each. Other operations move them only to the same dtype. */
    NDM_F8E8M0 = 18,  /* byte b is 2^(b-127), and 255 is NaN */
    NDM_F4E2M1X2 = 19 /* two 4-bit floats that are neighbours on the last axis, low nibble first */
};

/* Bytes in one element, or 0 for an unknown dtype. */
size_t ndm_dtype_size(int32_t dtype);

/* "bool", "i8", "f8e4m3", "c128" and so on, or "unknown". */
const char *ndm_dtype_name(int32_t dtype);

/* The reverse of ndm_dtype_name, or 0. */
int32_t ndm_dtype_from_name(const char *name);

/* ---- Views ---- */

#define NDM_MAX_RANK 64

enum {
    NDM_HOST = 0, /* pageable or pinned */
    NDM_CUDA = 1  /* device or managed */
};

enum { NDM_READ_ONLY = 1 };

/* Borrowed: a view never owns its memory, and may be copied freely. */
typedef struct ndm_view {
    void *data; /* address of element [0, ..., 0]; may be NULL if an extent is 0 */
    int32_t dtype;
    int32_t memory; /* NDM_HOST or NDM_CUDA */
    int32_t device; /* GPU ordinal, for NDM_CUDA */
    int32_t rank;
    uint64_t flags;       /* NDM_READ_ONLY */
    uint64_t reserved[4]; /* must be zero, as must unknown flag bits */
    int64_t shape[NDM_MAX_RANK];
    int64_t strides[NDM_MAX_RANK]; /* in elements; may be negative or zero */
} ndm_view;

/* The helpers below touch no element. `out` may be the same view as `in`, and is left as it was
 * on failure. A negative axis counts from the end. */

enum { NDM_ROW_MAJOR = 0, NDM_COLUMN_MAJOR = 1 };

/* A view of dense host memory. */
ndm_status ndm_view_wrap(ndm_view *out, void *data, int32_t dtype, int32_t rank,
                         const int64_t *shape, int32_t order);

/* A view of dense memory on a GPU. */
ndm_status ndm_view_wrap_cuda(ndm_view *out, void *data, int32_t dtype, int32_t rank,
                              const int64_t *shape, int32_t order, int32_t device);

/* Either of those for memory that is const. The view is NDM_READ_ONLY. */
ndm_status ndm_view_wrap_const(ndm_view *out, const void *data, int32_t dtype, int32_t rank,
                               const int64_t *shape, int32_t order);
ndm_status ndm_view_wrap_cuda_const(ndm_view *out, const void *data, int32_t dtype, int32_t rank,
                                    const int64_t *shape, int32_t order, int32_t device);

/* A slice bound that is left out, as in Python's [::-1]. */
#define NDM_OPEN_END INT64_MIN

/* in[start:stop:step] along one axis, by Python's rules: negative bounds count from the end, and
 * bounds past an end stop there. */
ndm_status ndm_view_slice(ndm_view *out, const ndm_view *in, int32_t axis, int64_t start,
                          int64_t stop, int64_t step);

/* in[position] along one axis, which is dropped. A negative position counts from the end. */
ndm_status ndm_view_select(ndm_view *out, const ndm_view *in, int32_t axis, int64_t position);

/* Axis k of `out` is axis axes[k] of `in`. */
ndm_status ndm_view_permute(ndm_view *out, const ndm_view *in, const int32_t *axes);

/* Repeats `in` to `shape` by NumPy's rules, with strides of 0. */
ndm_status ndm_view_broadcast(ndm_view *out, const ndm_view *in, int32_t rank,
                              const int64_t *shape);

/* The same elements in row-major order under a new shape, in which one extent may be -1 for "the
 * rest". NDM_ERR_UNSUPPORTED where that would take a copy. */
ndm_status ndm_view_reshape(ndm_view *out, const ndm_view *in, int32_t rank, const int64_t *shape);

/* The same bytes as another dtype. If the element size changes, the last axis must be contiguous,
 * and its extent changes to match. */
ndm_status ndm_view_reinterpret(ndm_view *out, const ndm_view *in, int32_t dtype);

/* The number of elements, or -1 for a malformed view. */
int64_t ndm_view_count(const ndm_view *view);

/* ---- Contexts ---- */

/* Threads that share a context take turns, a call at a time. Any number of contexts work side by
 * side. */
typedef struct ndm_context ndm_context;

/* `backend` is "cpu", "cuda", "cuda:N", or "auto": the thread's current GPU if it is usable, else
 * the CPU. NULL means the NDM_BACKEND environment variable if it is set, else "auto". Asking for
 * "cuda" never falls back: it fails with NDM_ERR_DEVICE and the reason. "cuda:near" takes, of the
 * GPUs nearest to the process's CPUs, the one for its local rank in the job. */
ndm_status ndm_open(ndm_context **ctx, const char *backend);

/* Waits for the context's stream and frees the context. NULL is allowed. */
void ndm_close(ndm_context *ctx);

/* Orders later calls on `stream`, a cudaStream_t; at first that is the legacy default stream. Adds
 * no ordering between the old stream and the new. A CPU context ignores its stream. */
ndm_status ndm_set_stream(ndm_context *ctx, void *stream);

#define NDM_MAX_THREADS 1024

/* The most threads that the context uses for work on the host; 0 restores the default. That is
 * what omp_set_num_threads or OMP_NUM_THREADS says, else the physical cores within the process's
 * affinity mask and CPU quota. Small calls stay on the calling thread, and results never depend on
 * the number. */
ndm_status ndm_set_threads(ndm_context *ctx, int32_t threads);

/* Waits for the context's stream. Reports the earliest NDM_ASYNC call that has met a bad index
 * since the last ndm_sync. It also frees dropped tensors; see ndm_tensor_release. */
ndm_status ndm_sync(ndm_context *ctx);

/* Waits for every stream of the context's GPU. Unlike cudaDeviceSynchronize, it leaves captures in
 * progress unharmed. Bad indices are left for ndm_sync. */
ndm_status ndm_wait_device(ndm_context *ctx);

/* Sets *done to whether the context's stream has finished its work, without waiting. Bad indices
 * are left for ndm_sync. */
ndm_status ndm_query(ndm_context *ctx, int32_t *done);

/* 1 if an NDM_ASYNC call has met a bad index so far, for ndm_sync to report; else 0. It does not
 * wait or call the driver, so it is cheap enough to ask before every call, also under capture. */
int32_t ndm_has_bad_index(ndm_context *ctx);

/* ---- Events ----
 *
 * An event stands for the work that a stream held when it was recorded. It outlives its stream and
 * its context, and any thread may use it. NULL stands for no work. */

typedef struct ndm_event ndm_event;

/* Gives a new event for the context's stream, or NULL on a CPU context. */
ndm_status ndm_event_record(ndm_context *ctx, ndm_event **out);

/* Makes later work on the context's stream wait for the event. A stream under capture waits only
 * for captured events, since its graph runs later. A captured event on any other stream is
 * NDM_ERR_UNSUPPORTED. */
ndm_status ndm_event_order(ndm_context *ctx, const ndm_event *event);

/* The first waits for the event's work, and the second gives 1 if there is none to wait for.
 * Captured work is not running, so it counts as done. */
ndm_status ndm_event_wait(const ndm_event *event);
int32_t ndm_event_is_done(const ndm_event *event);

/* Does not wait. */
void ndm_event_free(ndm_event *event);

/* ---- Memory ---- */

/* A dense row-major array, not initialised, in the context's own memory. Waits for the context's
 * stream, so that any stream may use the array. */
ndm_status ndm_alloc(ndm_context *ctx, ndm_view *out, int32_t dtype, int32_t rank,
                     const int64_t *shape);

/* Frees what ndm_alloc gave on this context, and sets view->data to NULL. Work on the context's
 * stream may still be using the memory. */
void ndm_free(ndm_context *ctx, ndm_view *view);

/* The same in pinned host memory, near the context's GPU. A CPU context gives ordinary memory. */
ndm_status ndm_alloc_pinned(ndm_context *ctx, ndm_view *out, int32_t dtype, int32_t rank,
                            const int64_t *shape);

/* Waits for the context's stream, frees what ndm_alloc_pinned gave, and sets view->data to NULL. */
void ndm_free_pinned(ndm_context *ctx, ndm_view *view);

/* Pins the caller's own host memory, which must be unpinned before it is freed. ndm_unpin takes the
 * same address, and first waits for the context's stream. On a CPU context they do nothing. */
ndm_status ndm_pin(ndm_context *ctx, void *memory, size_t bytes);
ndm_status ndm_unpin(ndm_context *ctx, void *memory);

/* A source of scratch in the context's own memory. A call frees all that it has allocated before it
 * returns, while work on `stream` may still be using it: both act in the order of that stream, like
 * cudaMallocAsync and cudaFreeAsync. They are called under capture too. */
typedef struct ndm_allocator {
    void *(*alloc)(void *user, size_t bytes, void *stream); /* aligned to 256 bytes, or NULL */
    void (*free)(void *user, void *memory, size_t bytes, void *stream);
    void *user;
} ndm_allocator;

/* Copies the struct. NULL restores the library's own pool, which ndm_alloc always uses. */
ndm_status ndm_set_allocator(ndm_context *ctx, const ndm_allocator *allocator);

/* Waits for the context's stream, and gives back what is kept between calls: scratch, staging
 * buffers, and the memory of freed arrays and dropped tensors. */
ndm_status ndm_trim(ndm_context *ctx);

/* ---- Operations ----
 *
 * Every operation casts as it moves. An input that overlaps `dst` acts as if it had been read
 * first. Host operands alone are worked on by the CPU; with any operand on the GPU, the context's
 * GPU takes part. Of a table on the host, only the rows named cross to it or from it. */

enum {
    NDM_ASYNC = 1,    /* need not be complete on return; index errors come from ndm_sync */
    NDM_SATURATE = 2, /* clamp what would wrap or become infinite */
    NDM_ANY_ORDER = 4 /* duplicate indices may be applied in any order */
};

/* What an index outside 0 .. n-1 means, once index_base is subtracted. */
enum {
    NDM_INDEX_CHECK = 0, /* with base 0, -n .. -1 count from the end; others are NDM_ERR_INDEX */
    NDM_INDEX_SKIP = 1,  /* padding: a read gives zero bits, a write is dropped */
    NDM_INDEX_CLAMP = 2, /* the nearest end */
    NDM_INDEX_WRAP = 3,  /* modulo n */
    NDM_INDEX_STRICT = 4 /* NDM_ERR_INDEX, for negative indices too */
};

/* What the elements of dst start from, in ndm_move and the two reduce calls. */
enum {
    NDM_INCLUDE_SELF = 0, /* their old values */
    NDM_EXCLUDE_SELF = 1, /* the reduction's identity; those that no entry names keep their bits */
    NDM_CLEAR = 2         /* the same, but those become zero bits. Only ndm_move takes this. */
};

/* NULL, or all zero, means the defaults. */
typedef struct ndm_options {
    uint32_t flags; /* NDM_ASYNC | NDM_SATURATE | NDM_ANY_ORDER */
    int32_t index_mode;
    int32_t index_base;    /* 0, or 1 for Fortran and Julia */
    int32_t start;         /* NDM_INCLUDE_SELF, NDM_EXCLUDE_SELF or NDM_CLEAR */
    uint64_t reserved[14]; /* must be zero, as must unknown flag bits */
} ndm_options;

/* dst[...] = src, which broadcasts as in numpy.copyto. */
ndm_status ndm_copy(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                    const ndm_options *opt);

/* dst[...] = value, a view of one element. A value on the host is read during the call. */
ndm_status ndm_fill(ndm_context *ctx, const ndm_view *dst, const ndm_view *value,
                    const ndm_options *opt);

/* Copies the box of size `extent` at src_start to dst_start. The arrays have one rank. A start is
 * an integer vector with an entry for each axis, read when the work runs, or NULL for the origin.
 * Entries are indices into the n = array extent - extent + 1 places where the box fits, but under
 * NDM_INDEX_CHECK none may be negative. If one is bad or skipped, nothing is written. */
ndm_status ndm_copy_window(ndm_context *ctx, const ndm_view *dst, const ndm_view *dst_start,
                           const ndm_view *src, const ndm_view *src_start, const int64_t *extent,
                           const ndm_options *opt);

/* dsts[k][...] = srcs[k] for each k, in few launches. All are checked first, and all sources count
 * as read before any write. Destinations that share a byte are NDM_ERR_OVERLAP. */
ndm_status ndm_copy_batch(ndm_context *ctx, size_t count, const ndm_view *dsts,
                          const ndm_view *srcs, const ndm_options *opt);

/* dst[a, i..., b] = src[a, index[i...], b]. Bad indices give zero bits and NDM_ERR_INDEX. */
ndm_status ndm_index_select(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                            int32_t axis, const ndm_view *index, const ndm_options *opt);

/* dst[p] = src[p with index[p] on axis]. All three have one rank, dst has the shape of index, and
 * off the axis index is no longer than src. Bad indices give zero bits and NDM_ERR_INDEX. */
ndm_status ndm_gather(ndm_context *ctx, const ndm_view *dst, const ndm_view *src, int32_t axis,
                      const ndm_view *index, const ndm_options *opt);

/* In the writes below, src broadcasts, duplicate indices act as a loop over index in row-major
 * order would, and one bad index means that nothing is written. */

/* dst[a, index[i...], b] = src[a, i..., b] */
ndm_status ndm_index_copy(ndm_context *ctx, const ndm_view *dst, const ndm_view *src, int32_t axis,
                          const ndm_view *index, const ndm_options *opt);

/* dst[p with index[p] on axis] = src[p]. Off the axis, index is no longer than dst. */
ndm_status ndm_scatter(ndm_context *ctx, const ndm_view *dst, const ndm_view *src, int32_t axis,
                       const ndm_view *index, const ndm_options *opt);

/* ndm_index_copy with +=. Floats narrower than f32 are summed in f32 and rounded once. */
ndm_status ndm_index_add(ndm_context *ctx, const ndm_view *dst, const ndm_view *src, int32_t axis,
                         const ndm_view *index, const ndm_options *opt);

/* ndm_scatter with +=, summed as in ndm_index_add. */
ndm_status ndm_scatter_add(ndm_context *ctx, const ndm_view *dst, const ndm_view *src, int32_t axis,
                           const ndm_view *index, const ndm_options *opt);

/* Integers wrap. For bool, sum and max are OR, and product and min are AND. Min and max propagate
 * NaN, and rank -0 below +0. Complex dtypes have sums only. A mean is for real floats: it is the
 * sum, divided once by the number of values that took part. */
enum { NDM_SUM = 1, NDM_PROD = 2, NDM_MIN = 3, NDM_MAX = 4, NDM_MEAN = 5 };

/* ndm_index_add and ndm_scatter_add with any reduction. opt->start says whether an element's old
 * value takes part. */
ndm_status ndm_index_reduce(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                            int32_t axis, const ndm_view *index, int32_t reduction,
                            const ndm_options *opt);
ndm_status ndm_scatter_reduce(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                              int32_t axis, const ndm_view *index, int32_t reduction,
                              const ndm_options *opt);

#define NDM_MAX_INDICES 8

/* What a move has beside its two arrays. Any part may be left NULL or 0. docs/move.md has the full
 * rules, and recipes.
 *
 * The indices of a side stand for the leading axes of its array, and the other axes are its row.
 * All indices broadcast to one shape E, whose elements are the entries. A side with no index has
 * the shape E + row. There src may broadcast, and with a reduction dst may have extents of 1 in E,
 * along which entries then meet. */
typedef struct ndm_move_parts {
    const ndm_view *dst_index[NDM_MAX_INDICES],
        *src_index[NDM_MAX_INDICES]; /* up to the first NULL */
    /* How many axes each index stands for, as their row-major position. 0 means 1. */
    int32_t dst_axes[NDM_MAX_INDICES], src_axes[NDM_MAX_INDICES];
    /* In place of dst_index: row s takes entries offsets[s] .. offsets[s+1]-1 of a vector E. */
    const ndm_view *offsets;
    const ndm_view *order;  /* with offsets: place j of a row stands for entry order[j] */
    const ndm_view *weight; /* one element, or of the rank of E + row; for a real float dst */
    const ndm_view
        *count; /* one integer, read when the work runs: how much of E's first axis takes part */
    /* An output for min and max, with dst's shape: the position in E of the first entry that gives
     * each result, or the end position if none does. */
    const ndm_view *arg;
    int32_t reduction; /* 0 assigns, and the last entry wins */
    int32_t reserved0;
    uint64_t reserved[8]; /* must be zero, as must reserved0 */
} ndm_move_parts;

/* For each entry e in row-major order: dst[dst_index[e]] (op)= weight[e] * src[src_index[e]].
 *
 * A bad index writes nothing. But a move with no dst_index that overwrites all of dst is a read:
 * there bad entries are skipped, and bad offsets make every row empty. `parts` may be NULL. */
ndm_status ndm_move(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                    const ndm_move_parts *parts, const ndm_options *opt);

/* dst[e, h] = the sum over c of a[a_index[e], h, c] * b[b_index[e], h, c], where the axis h may be
 * left out. That is the gradient of a move's weights. a and b have one dtype of f16, bf16, f32 and
 * f64. So has dst, and it is f64 only if they are. docs/move.md gives the order of the sum. Bad
 * indices give zero bits and NDM_ERR_INDEX. */
ndm_status ndm_index_dot(ndm_context *ctx, const ndm_view *dst, const ndm_view *a,
                         const ndm_view *b, const ndm_view *a_index, const ndm_view *b_index,
                         const ndm_options *opt);

/* The outputs of the next two are i32 or i64. Positions and offsets count from index_base. Padding
 * is the end position, one past the last. */

/* Inverts an index into the rows 0 .. m-1, where `offsets` has m + 1 elements. `order` is a vector
 * that gets the index's row-major positions, sorted stably by row, and then padding for each one
 * skipped. In ndm_move, the two then give the same bits as the index would, with no sort. A src
 * with no index of its own must then have the entries as its first axis. */
ndm_status ndm_group(ndm_context *ctx, const ndm_view *order, const ndm_view *offsets,
                     const ndm_view *index, const ndm_options *opt);

/* The vector `positions` gets the row-major positions of the mask's elements that cast to true, as
 * many as fit, and then padding. `count`, one element, gets how many there are in all. */
ndm_status ndm_nonzero(ndm_context *ctx, const ndm_view *positions, const ndm_view *count,
                       const ndm_view *mask, const ndm_options *opt);

/* ---- Scaled casts ----
 *
 * An array is cut into blocks, and each block has a scale. All arithmetic is in f32, with each step
 * rounded. docs/scaled-casts.md has the full rules. */

/* How ndm_quantize finds a scale. M is the codes' largest value, and a is the larger of `least` and
 * the block's largest magnitude. */
enum {
    NDM_SCALE_DIVIDE = 0,   /* a / M, and then over the tensor scale */
    NDM_SCALE_MULTIPLY = 1, /* a * (1 / M), likewise */
    NDM_SCALE_FLOOR = 2,    /* 2^(floor(log2 a) - floor(log2 M)), as in OCP's MX formats */
    NDM_SCALE_CEIL = 3,     /* the least power of two from a * (1 / M) up */
    NDM_SCALE_GIVEN = 4     /* read from `scales` */
};

/* How it applies a scale s and the tensor scale g. */
enum {
    NDM_APPLY_DIVIDE = 0,    /* x / (s * g) */
    NDM_APPLY_RECIPROCAL = 1 /* x * ((1 / g) / s) */
};

/* A block's extent that spans its axis. */
enum { NDM_WHOLE_AXIS = -1 };

/* All but `block` may be left NULL or 0. ndm_dequantize ignores `rule`, `apply` and `least`. */
typedef struct ndm_scaling {
    /* An extent for each axis, counted in values. The last block of an axis may be short. */
    int64_t block[NDM_MAX_RANK];
    /* Broadcasts to the scales. ndm_quantize takes only integers, for integer codes with given
     * scales. */
    const ndm_view *zero;
    const ndm_view *tensor_scale; /* one f32; without it, g is 1 */
    int32_t rule, apply;
    float least;
    int32_t reserved0;
    uint64_t reserved[8]; /* must be zero, as must reserved0 */
} ndm_scaling;

/* dst = round(src / scale) + zero, which saturates. dst holds codes: f8e4m3, f8e5m2, i8 or
 * f4e2m1x2, or u8 with given scales. It has src's shape, but for f4e2m1x2 half of its last extent.
 *
 * `scales` has an element for each block, in f32, bf16, f16, f8e4m3 or f8e8m0. Its shape is the
 * blocks' count on each axis, where extents of 1 may be left out. It is an output unless the rule
 * is NDM_SCALE_GIVEN. A block with a NaN or an infinity then gets a NaN scale and zero bits. */
ndm_status ndm_quantize(ndm_context *ctx, const ndm_view *dst, const ndm_view *scales,
                        const ndm_view *src, const ndm_scaling *scaling, const ndm_options *opt);

/* dst = (src - zero) * (scale * g), for a src of any real dtype. */
ndm_status ndm_dequantize(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                          const ndm_view *scales, const ndm_scaling *scaling,
                          const ndm_options *opt);

/* NVFP4's tensor scale: dst, one f32, gets src's largest magnitude over 6 * 448. */
ndm_status ndm_tensor_scale(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                            const ndm_options *opt);

/* Gives a named recipe's scaling for values of some shape, and describes its codes and scales as
 * dense host arrays that have no data yet. Blocks lie along the last axes. */
ndm_status ndm_recipe(ndm_scaling *scaling, ndm_view *codes, ndm_view *scales, const char *name,
                      int32_t rank, const int64_t *shape);

/* "fp8_per_token", "fp8_1x128", "fp8_128x128", "mxfp8", "mxfp4", "nvfp4" and the others, numbered
 * from 0; NULL past the last. */
const char *ndm_recipe_name(int32_t number);

/* Views a buffer as a matrix of scales in tiles of 128 x 4, as Blackwell's matrix products want
 * them. The matrix is padded to whole tiles, and the buffer has just so many elements. Scale (r, c)
 * is out[r / 128, r % 128 / 32, r % 32, c / 4, c % 4]. */
ndm_status ndm_view_tiled_scales(ndm_view *out, const ndm_view *buffer, int64_t rows,
                                 int64_t columns);

/* ---- Checking results ----
 *
 * These read their operands where they lie, with any strides. They wait for their answer, whatever
 * the flags, so they cannot be captured. docs/checking.md has the full rules. */

typedef struct ndm_difference {
    int64_t count; /* of the elements whose bits differ; with none, all but `text` is zero */
    /* The greatest distance in units of the last place, or for integers in ones. Two zeros or two
     * NaNs are 0 apart, and a NaN is UINT64_MAX from a number. */
    uint64_t max_ulps;
    /* The first such element in row-major order: its coordinates, which count from index_base, and
     * its bytes in each operand. */
    int64_t first[NDM_MAX_RANK];
    uint64_t a_bits[2], b_bits[2];
    char text[512]; /* all of that in a sentence, with the two values */
    uint64_t reserved[8];
} ndm_difference;

/* Compares two arrays of one dtype and shape, bit for bit. It gives NDM_OK if they differ, too. */
ndm_status ndm_compare(ndm_context *ctx, ndm_difference *out, const ndm_view *a, const ndm_view *b,
                       const ndm_options *opt);

/* A hash of the dtype, the shape and the elements in row-major order, built from XXH64. It is the
 * same for any strides, backend and thread count, and in every release. */
ndm_status ndm_digest(ndm_context *ctx, uint64_t *out, const ndm_view *src, const ndm_options *opt);

/* ---- Queries ---- */

/* The names that ndm_open knows, numbered from 0, usable here or not; NULL past the last. */
const char *ndm_backend_name(int32_t number);

/* How many devices a backend has. With none: NDM_ERR_DEVICE, and the reason as the last error. */
ndm_status ndm_device_count(const char *backend, int32_t *count);

/* The device that ndm_open would take for a backend's bare name: for "cuda", the calling thread's
 * current GPU. The device is not opened. */
ndm_status ndm_current_device(const char *backend, int32_t *device);

/* One line for people about a device, cut to fit `size` bytes. The device is not opened. */
ndm_status ndm_device_describe(const char *backend, int32_t device, char *text, size_t size);

/* The backend ("cpu" or "cuda") and the device that a context was opened on. */
const char *ndm_context_backend(const ndm_context *ctx);
int32_t ndm_context_device(const ndm_context *ctx);

/* The most threads that a context uses on the host; see ndm_set_threads. */
int32_t ndm_context_threads(const ndm_context *ctx);

/* The kernels that a context can run, numbered from 0, and how often it has run each. A name is
 * "backend.kernel", or NULL past the last. The set of kernels changes between releases. */
const char *ndm_kernel_name(const ndm_context *ctx, int32_t number);
uint64_t ndm_kernel_uses(const ndm_context *ctx, int32_t number);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
