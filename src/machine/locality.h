/* Where PCI devices lie in the machine, and which of them a process should take. */
#ifndef NDMI_LOCALITY_H
#define NDMI_LOCALITY_H

#include "src/machine/topology.h"

#include <ndmove/ndmove.h>

/* "0000:3b:00.0". */
typedef struct ndmi_pci_address {
    char text[32];
} ndmi_pci_address;

/* A process's number among its job's on this node, and how many they are; 0 where unknown. */
typedef struct ndmi_local_rank {
    int64_t rank, size;
} ndmi_local_rank;

/* From the variables that MPI launchers and Slurm set. */
ndm_status ndmi_read_local_rank(ndmi_local_rank *local);

/* Chooses among `count` devices for a process that runs on `cpus`. */
int32_t ndmi_choose_near(hwloc_topology_t topology, hwloc_const_bitmap_t cpus,
                         const ndmi_pci_address *devices, int32_t count, ndmi_local_rank local);

/* The NUMA nodes beside a device, or NULL if none is nearer than the others. */
hwloc_const_nodeset_t ndmi_nodes_near(hwloc_topology_t topology, const ndmi_pci_address *device);

/* "NUMA node 1, CPUs 16-31", for people. */
void ndmi_describe_locality(hwloc_topology_t topology, const ndmi_pci_address *device, char *text,
                            size_t size);

#endif
