/* The machine's processors, from hwloc. */
#ifndef NDMI_TOPOLOGY_H
#define NDMI_TOPOLOGY_H

#include <stdint.h>

typedef struct ndmi_topology {
    int cores; /* physical ones that the process may run on */
    int nodes;
    int64_t cache_bytes;
    char processor[96];
} ndmi_topology;

/* The first call takes about 10 ms, so small work should not ask. */
const ndmi_topology *ndmi_host_topology(void);

#endif
