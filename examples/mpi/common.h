/* What the MPI examples share: a context for each rank, and message buffers that MPI can reach. */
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
enum { SMALLEST_SIZE = 4, DEFAULT_SIZE = 128, LARGEST_SIZE = 1024 };

struct job {
    ndm_context *ctx;
    int rank, ranks;
    int64_t size; /* from the command line */
    bool staged;  /* messages pass through pinned host memory */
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
    void *memory = calloc(count ? count : 1, size);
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

    job->size = size;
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
        printf("ranks: %d, backend: %s, messages: %s\n", job.ranks, ndm_context_backend(job.ctx),
               job.staged ? "staged" : "direct");
    return job;
}

static inline void end_job(struct job *job)
{
    ndm_close(job->ctx);
    MPI_Finalize();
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

static inline void keep_best(double *best, double start)
{
    double seconds = MPI_Wtime() - start;
    if (*best == 0 || seconds < *best)
        *best = seconds;
}

#endif
