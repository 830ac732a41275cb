/* The device's memory, and the host memory that it may reach. */
#include "src/core/error.h"
#include "tests/late/device.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { POISON = 0xA5, DEVICE_BYTES = 1 << 30 };

typedef struct block {
    struct block *next;
    char *start;
    int64_t bytes;
    ndmi_place place;
    bool in_graph, released;
} block;

static block *blocks;
int64_t late_countdown;

static int64_t bytes_in(ndmi_place place)
{
    int64_t bytes = 0;
    for (const block *b = blocks; b; b = b->next)
        bytes += b->place == place && !b->released ? b->bytes : 0;
    return bytes;
}

int64_t late_device_bytes(void) { return bytes_in(NDMI_DEVICE); }
int64_t late_pinned_bytes(void) { return bytes_in(NDMI_PINNED); }

static bool is_time_to_fail(void) { return late_countdown > 0 && --late_countdown == 0; }

static void enlist(block entry)
{
    entry.next = blocks;
    blocks = malloc(sizeof *blocks);
    if (!blocks)
        abort();
    *blocks = entry;
    int64_t held = late_device_bytes() + late_pinned_bytes();
    if (late_seen.most_bytes_held < held)
        late_seen.most_bytes_held = held;
}

/* The link to the block that starts at `memory`, or to nothing. */
static block **link_to(const void *memory, ndmi_place place)
{
    block **link = &blocks;
    while (*link && ((*link)->start != memory || (*link)->place != place))
        link = &(*link)->next;
    return link;
}

/* Unmapping is the strongest poison: a step that still wants the memory finds none. */
static void discard(block **link)
{
    block *b = *link;
    if (b->place == NDMI_DEVICE)
        munmap(b->start, (size_t)b->bytes);
    *link = b->next;
    free(b);
}

ndmi_place late_locate(const void *address, int64_t bytes, bool even_if_released)
{
    for (const block *b = blocks; b; b = b->next) {
        uint64_t offset = (uintptr_t)address - (uintptr_t)b->start;
        if (offset < (uint64_t)b->bytes && bytes <= b->bytes - (int64_t)offset &&
            (even_if_released || !b->released))
            return b->place;
    }
    return NDMI_PAGEABLE;
}

void *late_alloc_on(void *stream, int64_t bytes)
{
    late_seen.allocations++;
    if (is_time_to_fail() || bytes > DEVICE_BYTES)
        return NULL;
    char *memory =
        mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    memset(memory, POISON, (size_t)bytes);
    mprotect(memory, (size_t)bytes, PROT_NONE);
    enlist((block){NULL, memory, bytes, NDMI_DEVICE, .in_graph = late_is_capturing(stream)});
    return memory;
}

void late_free_on(void *stream, void *memory)
{
    block *b = *link_to(memory, NDMI_DEVICE);
    if (!b || b->released || b->in_graph != late_is_capturing(stream)) {
        late_broken("memory was freed twice, never allocated, or freed across a capture's edge");
        return;
    }
    b->released = true;
    if (!b->in_graph)
        late_enqueue(stream, &(late_step){.kind = STEP_FREE, .freed = memory});
}

void late_destroy(void *memory)
{
    block **link = link_to(memory, NDMI_DEVICE);
    if (*link)
        discard(link);
}

/* What the graph never freed stays, as a leak. */
void late_destroy_graph_memory(void)
{
    for (block **link = &blocks; *link;) {
        if ((*link)->in_graph && (*link)->released)
            discard(link);
        else
            link = &(*link)->next;
    }
}

ndm_status late_pin(void *memory, int64_t bytes)
{
    late_seen.pins++;
    uintptr_t start = (uintptr_t)memory;
    for (const block *b = blocks; b; b = b->next)
        if (start < (uintptr_t)(b->start + b->bytes) && (uintptr_t)b->start < start + (size_t)bytes)
            return NDMI_FAIL(NDM_ERR_ARGUMENT, "%p is already within the device's reach", memory);
    if (is_time_to_fail())
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of memory to pin %" PRId64 " bytes", bytes);
    enlist((block){.start = memory, .bytes = bytes, .place = NDMI_PINNED});
    return NDM_OK;
}

ndm_status late_unpin(void *memory)
{
    block **link = link_to(memory, NDMI_PINNED);
    if (!*link)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%p is not pinned", memory);
    discard(link);
    return NDM_OK;
}

void late_expose_memory(bool exposed)
{
    for (const block *b = blocks; b; b = b->next)
        if (b->place == NDMI_DEVICE)
            mprotect(b->start, (size_t)b->bytes, exposed ? PROT_READ | PROT_WRITE : PROT_NONE);
}

bool late_forget_memory(void)
{
    bool clean = late_device_bytes() + late_pinned_bytes() == 0;
    while (blocks)
        discard(&blocks);
    return clean;
}
