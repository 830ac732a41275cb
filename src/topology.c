#include "src/topology.h"

#include <hwloc.h>
#include <pthread.h>
#include <stdio.h>

static ndmi_topology host = {
    .cores = 1, .nodes = 1, .cache_bytes = 32 << 20, .processor = "unknown processor"};

static int count_usable_cores(hwloc_topology_t topology)
{
    hwloc_bitmap_t usable = hwloc_bitmap_alloc_full();
    if (!usable)
        return 1;
    if (hwloc_get_cpubind(topology, usable, HWLOC_CPUBIND_PROCESS) != 0)
        hwloc_bitmap_fill(usable);
    int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE), cores = 0;
    for (hwloc_obj_t core = NULL; (core = hwloc_get_next_obj_by_depth(topology, depth, core));)
        cores += hwloc_bitmap_intersects(core->cpuset, usable);
    hwloc_bitmap_free(usable);
    return cores > 0 ? cores : 1;
}

static void load(void)
{
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) != 0)
        return;
        /* hwloc's x86 probe would move the calling thread from core to core. */
#if HWLOC_API_VERSION >= 0x00020500
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
#endif
    if (hwloc_topology_load(topology) == 0) {
        hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
        const char *model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
        if (model)
            snprintf(host.processor, sizeof host.processor, "%s", model);
        host.cores = count_usable_cores(topology);
    }
    hwloc_topology_destroy(topology);
}

const ndmi_topology *ndmi_host_topology(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return &host;
}
