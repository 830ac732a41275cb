/* The part of the machine that this process has. */
#include "backends/cpu/cpu.h"
#include "src/machine/quota.h"

#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static ndmi_cpu_host host = {.mask = {.cores = 1, .nodes = 1}};

/* With places, OpenMP has bound the first thread to one of them, and the mask shows only that. */
static void add_places(hwloc_bitmap_t cpus)
{
    for (int place = 0; place < omp_get_num_places(); place++) {
        int count = omp_get_place_num_procs(place), *ids = calloc((size_t)count + 1, sizeof *ids);
        if (!ids)
            return;
        omp_get_place_proc_ids(place, ids);
        for (int k = 0; k < count; k++)
            hwloc_bitmap_set(cpus, (unsigned)ids[k]);
        free(ids);
    }
}

hwloc_bitmap_t ndmi_cpu_usable_cpus(hwloc_topology_t topology)
{
    hwloc_bitmap_t cpus = ndmi_affinity_mask(topology);
    if (cpus)
        add_places(cpus);
    return cpus;
}

static void survey_host(void)
{
    hwloc_topology_t topology = ndmi_load_topology(false);
    hwloc_bitmap_t cpus = topology ? ndmi_cpu_usable_cpus(topology) : NULL;
    if (cpus) {
        host.mask = ndmi_survey_cpus(topology, cpus);
        hwloc_bitmap_free(cpus);
    }
    if (topology)
        hwloc_topology_destroy(topology);
    if (!host.mask.cache_bytes)
        host.mask.cache_bytes = 32 << 20;
    if (!*host.mask.processor)
        snprintf(host.mask.processor, sizeof host.mask.processor, "unknown processor");
    host.quota_cores = ndmi_quota_cores("/proc/self");
}

const ndmi_cpu_host *ndmi_cpu_get_host(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, survey_host);
    return &host;
}
