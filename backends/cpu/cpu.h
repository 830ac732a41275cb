/* What the files of the CPU backend share. */
#ifndef NDMI_CPU_H
#define NDMI_CPU_H

#include "kernels/cpu/copy/tile.h"
#include "src/machine/topology.h"
#include "src/runtime/backend.h"

enum {
    NDMI_CPU_LINES,
    NDMI_CPU_SQUARE,
    NDMI_CPU_BANDS,
    NDMI_CPU_TILES,
    NDMI_CPU_FILL,
    NDMI_CPU_MOVE_SEGMENTS,
    NDMI_CPU_MOVE_NARROW,
    NDMI_CPU_MOVE_ENTRIES,
    NDMI_CPU_GROUP,
    NDMI_CPU_NONZERO,
    NDMI_CPU_DOT,
    NDMI_CPU_SCALED,
    NDMI_CPU_COMPARE,
    NDMI_CPU_DIGEST,
    NDMI_CPU_CHECK,
    NDMI_CPU_GATHER_ROWS,
    NDMI_CPU_GATHER_CELLS,
    NDMI_CPU_SCATTER,
    NDMI_CPU_REDUCE,
    NDMI_CPU_TOTALS,
    NDMI_CPU_SCATTER_SORTED,
    NDMI_CPU_REDUCE_SORTED,
    NDMI_CPU_KERNELS
};
_Static_assert((int)NDMI_CPU_KERNELS <= (int)NDMI_MAX_KERNELS, "raise NDMI_MAX_KERNELS");

typedef struct ndmi_cpu_queue {
    ndmi_queue base;
    const ndmi_simd *simd;
    int64_t cache_bytes; /* from NDM_CPU_CACHE, or -1 for what the machine has */
    bool has_fault[2];   /* by whether it is deferred */
    ndmi_index_fault fault[2];
} ndmi_cpu_queue;

typedef struct ndmi_cpu_host {
    ndmi_survey mask; /* of the affinity mask, with guesses for what hwloc does not know */
    int quota_cores;
} ndmi_cpu_host;

/* As it was at the first call. That takes about 10 ms, so small work should not ask. */
const ndmi_cpu_host *ndmi_cpu_get_host(void);

/* The instruction set that NDM_CPU_ISA names, or else the best that the processor has. */
ndm_status ndmi_cpu_choose_simd(const ndmi_simd **simd);

/* For work that touches `touched` bytes, of which it writes `written`. */
ndmi_scale ndmi_cpu_scale(const ndmi_cpu_queue *cpu, int64_t touched, int64_t written);

/* From now on, a fork is noticed even where /proc does not show it. */
void ndmi_cpu_watch_for_forks(void);

/* Brackets the start of an OpenMP team. The first gives it as many of `wanted` threads as the
 * system has room for. Each thread of the team calls the second. */
typedef struct ndmi_cpu_team {
    int size;
    int32_t thread_ids[NDM_MAX_THREADS];
} ndmi_cpu_team;
ndmi_cpu_team *ndmi_cpu_reserve_team(int wanted);
void ndmi_cpu_join_team(ndmi_cpu_team *team);

/* How many threads it pays to start for work that touches about this many bytes. The second is
 * that number on idle cores, so the first is never more. */
int ndmi_cpu_threads_for(const ndmi_queue *queue, int64_t bytes);
int ndmi_cpu_most_threads_for(const ndmi_queue *queue, int64_t bytes);

/* Each calling thread keeps an account of what its teams have saved it. A team that began at
 * `start_ns` has just ended, and its threads worked so long between them. */
int64_t ndmi_cpu_now_ns(void);
void ndmi_cpu_note_team_time(int64_t start_ns, int64_t worked_ns);
bool ndmi_cpu_teams_are_paused(void);

/* Runs a kernel on items 0 .. count-1, in the default floating-point mode. Each thread starts on
 * its own equal range; one that finishes helps the others. */
void ndmi_cpu_run(const ndmi_queue *queue, ndmi_cpu_kernel *kernel, void *params, int64_t count,
                  int threads);

/* The same with just one share for each thread, for kernels that pay dearly for a share. */
void ndmi_cpu_run_whole_shares(const ndmi_queue *queue, ndmi_cpu_kernel *kernel, void *params,
                               int64_t count, int threads);

/* Slots of the vtable. A NULL queue gives the default number of threads. */
int ndmi_cpu_max_threads(const ndmi_queue *queue);
hwloc_bitmap_t ndmi_cpu_usable_cpus(hwloc_topology_t topology);
ndm_status ndmi_cpu_alloc(ndmi_queue *queue, int64_t bytes, void **memory);
ndm_status ndmi_cpu_copy(ndmi_queue *queue, ndmi_copy_plan *plan);
ndm_status ndmi_cpu_index(ndmi_queue *queue, ndmi_index_plan *plan);
ndm_status ndmi_cpu_index_scratch(ndmi_queue *queue, const ndmi_index_plan *plan, int64_t *bytes);
ndm_status ndmi_cpu_nonzero(ndmi_queue *queue, const ndmi_nonzero_plan *plan);
ndm_status ndmi_cpu_dot(ndmi_queue *queue, const ndmi_dot_plan *plan);
ndm_status ndmi_cpu_scale_blocks(ndmi_queue *queue, ndmi_scale_plan *plan);
ndm_status ndmi_cpu_inspect(ndmi_queue *queue, ndmi_inspection_plan *plan);
bool ndmi_cpu_holds_blocks(const ndmi_queue *queue, const ndmi_scale_plan *plan);

#endif
