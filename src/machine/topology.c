#include "src/machine/topology.h"

#include <stdio.h>

hwloc_topology_t ndmi_load_topology(bool with_devices)
{
    hwloc_topology_t topology = NULL;
    if (hwloc_topology_init(&topology) != 0)
        return NULL;
#if HWLOC_API_VERSION >= 0x00020500
    /* hwloc's x86 probe would move the calling thread from core to core. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
#endif
    /* Without OS devices, hwloc's plugins leave the GPUs' drivers alone. */
    if (with_devices)
        hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

hwloc_bitmap_t ndmi_affinity_mask(hwloc_topology_t topology)
{
    hwloc_bitmap_t mask = hwloc_bitmap_alloc();
    if (mask && hwloc_get_cpubind(topology, mask, HWLOC_CPUBIND_PROCESS) != 0)
        hwloc_bitmap_fill(mask);
    return mask;
}

static hwloc_obj_t next_serving(hwloc_topology_t topology, int depth, hwloc_const_bitmap_t cpus,
                                hwloc_obj_t object)
{
    do
        object = hwloc_get_next_obj_by_depth(topology, depth, object);
    while (object && !hwloc_bitmap_intersects(object->cpuset, cpus));
    return object;
}

static int count_serving(hwloc_topology_t topology, int depth, hwloc_const_bitmap_t cpus)
{
    int count = 0;
    for (hwloc_obj_t object = NULL; (object = next_serving(topology, depth, cpus, object));)
        count++;
    return count > 0 ? count : 1;
}

ndmi_survey ndmi_survey_cpus(hwloc_topology_t topology, hwloc_const_bitmap_t cpus)
{
    ndmi_survey survey = {
        count_serving(topology, hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE), cpus),
        count_serving(topology, HWLOC_TYPE_DEPTH_NUMANODE, cpus)};
    int depths = hwloc_topology_get_depth(topology);
    for (int depth = 0; depth < depths && survey.cache_bytes == 0; depth++)
        for (hwloc_obj_t object = NULL; (object = next_serving(topology, depth, cpus, object));)
            if (hwloc_obj_type_is_dcache(object->type))
                survey.cache_bytes += (int64_t)object->attr->cache.size;

    hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
    const char *model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
    snprintf(survey.processor, sizeof survey.processor, "%s", model ? model : "");
    return survey;
}
