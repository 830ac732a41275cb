#include "src/machine/locality.h"

#include "src/core/arith.h"
#include "src/core/error.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Innermost first: torchrun may run under mpirun, and that under a scheduler, whose variables then
 * describe the launcher's helper. */
static const struct {
    const char *rank, *size;
} launchers[] = {{"LOCAL_RANK", "LOCAL_WORLD_SIZE"},
                 {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
                 {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
                 {"MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
                 {"PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
                 {"FLUX_TASK_LOCAL_ID", NULL},
                 {"SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"}};

ndm_status ndmi_read_local_rank(ndmi_local_rank *local)
{
    *local = (ndmi_local_rank){0};
    for (int k = 0; k < NDMI_LENGTH(launchers); k++) {
        const char *rank = getenv(launchers[k].rank);
        const char *size = launchers[k].size ? getenv(launchers[k].size) : NULL;
        if (!rank || !*rank)
            continue;
        local->rank = ndmi_parse_digits(rank, 9);
        if (local->rank < 0)
            return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is \"%.64s\", which is no rank",
                             launchers[k].rank, rank);
        /* Slurm lists all nodes, as in "4(x2),3". The size is only a hint, so the first will do. */
        int64_t hint = size ? strtoll(size, NULL, 10) : 0;
        local->size = hint > local->rank && hint <= INT_MAX ? hint : 0;
        break;
    }
    return NDM_OK;
}

/* The smallest part of the machine that holds the device; all of it if hwloc does not know. */
static hwloc_obj_t home_of(hwloc_topology_t topology, const ndmi_pci_address *device)
{
    hwloc_obj_t found = hwloc_get_pcidev_by_busidstring(topology, device->text);
    return found ? hwloc_get_non_io_ancestor_obj(topology, found) : hwloc_get_root_obj(topology);
}

/* 0 for a device beside the CPUs, else the size of the smallest part that holds both. */
static int distance(hwloc_obj_t home, hwloc_const_bitmap_t cpus)
{
    hwloc_obj_t shared = home;
    while (shared->parent && !hwloc_bitmap_intersects(shared->cpuset, cpus))
        shared = shared->parent;
    return shared == home && home->parent ? 0 : hwloc_bitmap_weight(shared->complete_cpuset);
}

/* Numbers the ranks that share socket `own`, from 0. Launchers fill sockets one after another, or
 * deal ranks out to them in turn, and a process cannot see which. So ranks of the first kind take
 * their place in it, and those that only the second kind puts here take the places left over. */
static int64_t place_in_socket(int64_t rank, int64_t own, int64_t sockets, int64_t each)
{
    if (rank / each == own || rank % sockets != own)
        return rank % each;
    int64_t earlier = 0;
    for (int64_t dealt = own; dealt < rank; dealt += sockets)
        earlier += dealt / each != own;
    for (int64_t place = 0; place < each; place++)
        if ((own * each + place) % sockets != own && earlier-- == 0)
            return place;
    return rank / sockets;
}

int32_t ndmi_choose_near(hwloc_topology_t topology, hwloc_const_bitmap_t cpus,
                         const ndmi_pci_address *devices, int32_t count, ndmi_local_rank local)
{
    int least = INT_MAX, first_cpu = INT_MAX;
    for (int32_t k = 0; k < count; k++)
        least = (int)ndmi_min(least, distance(home_of(topology, &devices[k]), cpus));
    int64_t nearest = 0, before = 0;
    for (int32_t k = 0; k < count; k++) {
        hwloc_obj_t home = home_of(topology, &devices[k]);
        if (distance(home, cpus) == least) {
            first_cpu = (int)ndmi_min(first_cpu, hwloc_bitmap_first(home->complete_cpuset));
            nearest++;
        }
    }
    if (nearest == 0)
        return 0;
    for (int32_t k = 0; k < count; k++)
        before += hwloc_bitmap_first(home_of(topology, &devices[k])->complete_cpuset) < first_cpu;

    /* A socket, here, is any part of the machine that has as many devices as this process's.
     * A job with more ranks than that is taken to use all sockets alike. */
    int64_t sockets = ndmi_ceil_div(count, nearest), ranks = local.size ? local.size : count;
    bool enough_for_all = local.size > 0 && local.size <= nearest;
    int64_t place = enough_for_all ? local.rank
                                   : place_in_socket(local.rank, before / nearest, sockets,
                                                     ndmi_ceil_div(ranks, sockets)) %
                                         nearest;
    int32_t chosen = 0;
    while (distance(home_of(topology, &devices[chosen]), cpus) != least || place-- > 0)
        chosen++;
    return chosen;
}

hwloc_const_nodeset_t ndmi_nodes_near(hwloc_topology_t topology, const ndmi_pci_address *device)
{
    hwloc_const_nodeset_t nodes = home_of(topology, device)->nodeset;
    bool all = hwloc_bitmap_isequal(nodes, hwloc_get_root_obj(topology)->nodeset);
    return all || hwloc_bitmap_iszero(nodes) ? NULL : nodes;
}

void ndmi_describe_locality(hwloc_topology_t topology, const ndmi_pci_address *device, char *text,
                            size_t size)
{
    char nodes[64], cpus[64];
    hwloc_obj_t home = home_of(topology, device);
    if (!home->parent && hwloc_bitmap_weight(home->complete_nodeset) > 1) {
        snprintf(text, size, "NUMA node unknown");
        return;
    }
    hwloc_bitmap_list_snprintf(nodes, sizeof nodes, home->complete_nodeset);
    hwloc_bitmap_list_snprintf(cpus, sizeof cpus, home->complete_cpuset);
    snprintf(text, size, "NUMA node %s, CPUs %s", nodes, cpus);
}
