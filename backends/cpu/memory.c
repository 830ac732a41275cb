/* Host memory, and how work compares with the caches. */
#include "backends/cpu/cpu.h"
#include "src/core/arith.h"
#include "src/core/error.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 256, /* as on a GPU */
    PAGE = 4 << 10,
    HUGE_PAGE = 2 << 20,
    SMALL_BYTES = 256 << 10 /* the least that a core has to itself, these days */
};

ndmi_scale ndmi_cpu_scale(const ndmi_cpu_queue *cpu, int64_t touched, int64_t written)
{
    bool given = cpu->cache_bytes >= 0;
    if (touched <= (given ? ndmi_min(cpu->cache_bytes, SMALL_BYTES) : SMALL_BYTES))
        return NDMI_SMALL;
    int64_t cache = given ? cpu->cache_bytes : ndmi_cpu_get_host()->mask.cache_bytes;
    return written > cache / 2 ? NDMI_HUGE : NDMI_MEDIUM;
}

/* Item: a page. */
static void touch_pages(void *memory, ndmi_share share)
{
    for (int64_t page = share.begin; page < share.end; page++)
        ((volatile char *)memory)[page * PAGE] = 0;
}

ndm_status ndmi_cpu_alloc(ndmi_queue *queue, int64_t bytes, void **memory)
{
    bool large = bytes >= (int64_t)2 * HUGE_PAGE;
    if (posix_memalign(memory, large ? HUGE_PAGE : ALIGNMENT, (size_t)bytes) != 0)
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for %" PRId64 " bytes", bytes);
    if (!large)
        return NDM_OK;
#ifdef MADV_HUGEPAGE
    madvise(*memory, (size_t)bytes, MADV_HUGEPAGE); /* only advice, so it may fail */
#endif
    /* A page goes to the NUMA node of the thread that first writes it. Kernels give each thread
     * the same part of a dense array as this does. */
    int threads = ndmi_cpu_most_threads_for(queue, bytes);
    if (threads > 1 && ndmi_cpu_get_host()->mask.nodes > 1)
        ndmi_cpu_run_whole_shares(queue, touch_pages, *memory, ndmi_ceil_div(bytes, PAGE), threads);
    return NDM_OK;
}
