/* What the MPI examples share: a context for each rank, message buffers that MPI can reach, and a
 * checksum that does not depend on how the grid is split. */
#ifndef NDMOVE_EXAMPLES_MPI_COMMON_H
#define NDMOVE_EXAMPLES_MPI_COMMON_H

#include <inttypes.h>
#include <mpi.h>
#include <ndmove/ndmove.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* MPI counts in int, which the largest grid must fit. */
enum { AXES = 3, SMALLEST_SIZE = 4, DEFAULT_SIZE = 128, LARGEST_SIZE = 1024 };

struct job {
    ndm_context *ctx;
    int rank, ranks;
    int64_t grid[AXES];
    bool staged; /* messages pass through pinned host memory */
};

/* One rank's share of an axis. */
struct span {
    int64_t start, extent;
};

/* All of a rank's messages in one direction, end to end. */
struct mailbox {
    ndm_view packed; /* in the context's memory */
    ndm_view wire;   /* what MPI is given: `packed` itself, or its staging copy */
};

static inline _Noreturn void die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static inline void must(ndm_status status)
{
    if (status != NDM_OK)
        die(ndm_last_error());
}

static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        die("out of memory");
    return memory;
}

/* MPI has no standard way to ask. Staging is right under any MPI, so it is the default. */
static inline bool mpi_is_gpu_aware(void)
{
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
    return MPIX_Query_cuda_support() == 1;
#else
    return false;
#endif
}

/* NULL leaves the choice to NDM_BACKEND. */
static inline const char *choose_backend(void)
{
    int32_t gpus = 0;
    if (getenv("NDM_BACKEND"))
        return NULL;
    return ndm_device_count("cuda", &gpus) == NDM_OK ? "cuda:near" : "cpu";
}

static inline void read_arguments(struct job *job, int argc, char **argv)
{
    char *rest = "";
    int64_t size = argc > 1 ? strtoll(argv[1], &rest, 10) : DEFAULT_SIZE;
    bool route_given = argc == 3 && (!strcmp(argv[2], "staged") || !strcmp(argv[2], "direct"));
    if (*rest || size < SMALLEST_SIZE || size > LARGEST_SIZE || (argc > 2 && !route_given))
        die("Arguments: [SIZE [staged | direct]], with SIZE from 4 to 1024");

    /* Three different extents, so that splits are uneven and a mixed-up axis shows. */
    job->grid[0] = size + 1;
    job->grid[1] = size + 3;
    job->grid[2] = size - 1;
    bool on_gpu = strcmp(ndm_context_backend(job->ctx), "cuda") == 0;
    job->staged = route_given ? !strcmp(argv[2], "staged") : on_gpu && !mpi_is_gpu_aware();
}

static inline struct job start_job(int argc, char **argv)
{
    struct job job = {0};
    int threading = 0;
    /* ndmove has threads of its own, which never call MPI. */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.ranks);
    must(ndm_open(&job.ctx, choose_backend()));
    read_arguments(&job, argc, argv);
    if (job.rank == 0)
        printf("%" PRId64 " x %" PRId64 " x %" PRId64
               " f64, ranks: %d, backend: %s, messages: %s\n",
               job.grid[0], job.grid[1], job.grid[2], job.ranks, ndm_context_backend(job.ctx),
               job.staged ? "staged" : "direct");
    return job;
}

/* Adds up the ranks' parts of the checksum and their counts of wrong values. Returns main's status.
 */
static inline int finish_job(struct job *job, uint64_t checksum, uint64_t wrong)
{
    uint64_t mine[2] = {checksum, wrong}, total[2];
    MPI_Allreduce(mine, total, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (job->rank == 0)
        printf("wrong values: %" PRIu64 "\nchecksum: %016" PRIx64 "\n", total[1], total[0]);
    ndm_close(job->ctx);
    MPI_Finalize();
    return total[1] ? EXIT_FAILURE : EXIT_SUCCESS;
}

static inline struct span share_of(int64_t extent, int part, int parts)
{
    int64_t start = extent * part / parts;
    return (struct span){start, extent * (part + 1) / parts - start};
}

/* A cell's number in the periodic grid, which is also the value that the examples give it. */
static inline int64_t cell_number(const struct job *job, const int64_t place[AXES])
{
    int64_t number = 0;
    for (int axis = 0; axis < AXES; axis++)
        number = number * job->grid[axis] + (place[axis] + job->grid[axis]) % job->grid[axis];
    return number;
}

/* One cell's term of the checksum. Terms are added modulo 2^64, so their order does not matter. */
static inline uint64_t checksum_term(int64_t cell, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15U + (uint64_t)cell;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9U;
    return bits ^ bits >> 32;
}

static inline struct mailbox open_mailbox(const struct job *job, int64_t count)
{
    struct mailbox box;
    must(ndm_alloc(job->ctx, &box.packed, NDM_F64, 1, &count));
    box.wire = box.packed;
    if (job->staged)
        must(ndm_alloc_pinned(job->ctx, &box.wire, NDM_F64, 1, &count));
    return box;
}

static inline void close_mailbox(const struct job *job, struct mailbox *box)
{
    if (job->staged)
        ndm_free_pinned(job->ctx, &box->wire);
    ndm_free(job->ctx, &box->packed);
}

/* The place in `box`, from `offset` on, for a message that holds `region`. */
static inline ndm_view message_for(const struct mailbox *box, int offset, const ndm_view *region)
{
    ndm_view message;
    must(ndm_view_slice(&message, &box->packed, 0, offset, offset + ndm_view_count(region), 1));
    must(ndm_view_reshape(&message, &message, AXES, region->shape));
    return message;
}

/* MPI knows nothing of streams. Without NDM_ASYNC, a call is complete when it returns. */
static inline void stage_out(const struct job *job, const struct mailbox *box)
{
    if (job->staged)
        must(ndm_copy(job->ctx, &box->wire, &box->packed, NULL));
}

static inline void stage_in(const struct job *job, const struct mailbox *box)
{
    if (job->staged)
        must(ndm_copy(job->ctx, &box->packed, &box->wire, NULL));
}

#endif
