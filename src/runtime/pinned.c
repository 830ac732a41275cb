/* Pinned host memory. The library maps it itself, to choose its NUMA node. */
#include "src/core/error.h"
#include "src/machine/locality.h"
#include "src/runtime/context.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { PLACED_BYTES = 4 << 20 /* less is not worth a survey of the machine */ };

struct ndmi_pinned {
    struct ndmi_pinned *next;
    void *memory;
    size_t bytes;
};

/* Only a preference: if anything here fails, the pages lie where the kernel puts them. */
static void place_near_device(ndm_context *ctx, const struct ndmi_pinned *block)
{
    const ndmi_backend *backend = ctx->own->backend;
    ndmi_pci_address address;
#ifdef MADV_HUGEPAGE
    madvise(block->memory, block->bytes, MADV_HUGEPAGE);
#endif
    if (!backend->pci_address ||
        backend->pci_address(ctx->own->device, address.text, sizeof address.text) != NDM_OK)
        return;
    if (!ctx->topology)
        ctx->topology = ndmi_load_topology(true);
    hwloc_const_nodeset_t nodes = ctx->topology ? ndmi_nodes_near(ctx->topology, &address) : NULL;
    if (nodes)
        hwloc_set_area_membind(ctx->topology, block->memory, block->bytes, nodes,
                               HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_BYNODESET);
}

ndm_status ndmi_alloc_pinned(ndm_context *ctx, int64_t bytes, void **memory)
{
    struct ndmi_pinned *block = malloc(sizeof *block);
    void *mapped = block ? mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : MAP_FAILED;
    if (mapped == MAP_FAILED) {
        free(block);
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for %" PRId64 " pinned bytes", bytes);
    }
    *block = (struct ndmi_pinned){ctx->pinned, mapped, (size_t)bytes};
    if (bytes >= PLACED_BYTES)
        place_near_device(ctx, block);
    ndm_status status = ctx->own->backend->pin(ctx->own, mapped, bytes);
    if (status != NDM_OK) {
        munmap(mapped, block->bytes);
        free(block);
        return status == NDM_ERR_ARGUMENT ? NDM_ERR_MEMORY : status;
    }
    ctx->pinned = block;
    *memory = mapped;
    return NDM_OK;
}

void ndmi_free_pinned(ndm_context *ctx, void *memory)
{
    struct ndmi_pinned **link = &ctx->pinned;
    while (*link && (*link)->memory != memory)
        link = &(*link)->next;
    struct ndmi_pinned *block = *link;
    if (!block)
        return;
    *link = block->next;
    ctx->own->backend->unpin(ctx->own, memory);
    munmap(memory, block->bytes);
    free(block);
}

void ndmi_free_all_pinned(ndm_context *ctx)
{
    while (ctx->pinned)
        ndmi_free_pinned(ctx, ctx->pinned->memory);
    if (ctx->topology)
        hwloc_topology_destroy(ctx->topology);
    ctx->topology = NULL;
}
