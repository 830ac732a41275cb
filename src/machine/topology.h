/* The machine's processors, from hwloc. */
#ifndef NDMI_TOPOLOGY_H
#define NDMI_TOPOLOGY_H

#include <hwloc.h>
#include <stdbool.h>
#include <stdint.h>

/* What a set of CPUs has. A core, a node or a cache counts if it serves any of them. */
typedef struct ndmi_survey {
    int cores, nodes;
    int64_t cache_bytes; /* of the last level; 0 if unknown */
    char processor[96];
} ndmi_survey;

/* Takes about 10 ms, and longer with PCI devices. Returns NULL on failure. */
hwloc_topology_t ndmi_load_topology(bool with_devices);

/* The CPUs that the process may run on, for the caller to free. Returns NULL on failure. */
hwloc_bitmap_t ndmi_affinity_mask(hwloc_topology_t topology);

ndmi_survey ndmi_survey_cpus(hwloc_topology_t topology, hwloc_const_bitmap_t cpus);

#endif
