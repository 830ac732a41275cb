/* What the files of the CPU backend share. */
#ifndef NDMI_CPU_H
#define NDMI_CPU_H

#include "kernels/cpu/kernels.h"
#include "src/backend.h"

enum {
    NDMI_CPU_LINES,
    NDMI_CPU_BLOCKS,
    NDMI_CPU_FILL,
    NDMI_CPU_CHECK,
    NDMI_CPU_READ,
    NDMI_CPU_ASSIGN,
    NDMI_CPU_ADD,
    NDMI_CPU_KERNELS
};

typedef struct ndmi_cpu_queue {
    ndmi_queue base;
    bool has_fault[2]; /* by whether it is deferred */
    ndmi_index_fault fault[2];
} ndmi_cpu_queue;

/* From now on, a forked child works on one thread. */
void ndmi_cpu_watch_for_forks(void);

/* The most threads that a call will use. */
int ndmi_cpu_max_threads(void);

/* How many threads it pays to start for work that touches about this many bytes. */
int ndmi_cpu_threads_for(int64_t bytes);

/* Runs a kernel on items 0 .. count-1, in the default floating-point mode. */
void ndmi_cpu_run(ndmi_cpu_kernel *kernel, void *job, int64_t count, int threads);

ndm_status ndmi_cpu_alloc(ndmi_queue *queue, int64_t bytes, void **memory);
ndm_status ndmi_cpu_copy(ndmi_queue *queue, ndmi_copy_plan *plan);
ndm_status ndmi_cpu_index_read(ndmi_queue *queue, ndmi_read_plan *plan);
ndm_status ndmi_cpu_index_write(ndmi_queue *queue, ndmi_write_plan *plan);

#endif
