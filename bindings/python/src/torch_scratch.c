/* Scratch from PyTorch's allocator, through DLPack's exchange API. */
#include "binding.h"

enum { ALIGNMENT = 256 };

struct scratch_block {
    struct scratch_block *next;
    dl_versioned *tensor;
    void *memory;
};

/* The library says that memory ran out, and how much it wanted. */
static void ignore_failure(void *user, const char *kind, const char *message)
{
    (void)user, (void)kind, (void)message;
}

static void *allocate(void *user, size_t bytes, void *stream)
{
    torch_scratch *scratch = user;
    int64_t extent = (int64_t)bytes + ALIGNMENT - 1; /* a pluggable allocator may align less */
    dl_tensor like = {NULL, DL_CUDA, scratch->device, 1, DL_UINT, 8, 1, &extent};
    struct scratch_block *block = malloc(sizeof *block);
    (void)stream;
    if (!block || scratch->api->allocate(&like, &block->tensor, NULL, ignore_failure) != 0) {
        free(block);
        return NULL;
    }
    char *start = (char *)block->tensor->tensor.data + block->tensor->tensor.byte_offset;
    block->memory = start + -(uintptr_t)start % ALIGNMENT;
    block->next = scratch->blocks;
    scratch->blocks = block;
    return block->memory;
}

static void release(void *user, void *memory, size_t bytes, void *stream)
{
    struct scratch_block **link = &((torch_scratch *)user)->blocks;
    (void)bytes, (void)stream;
    while ((*link)->memory != memory)
        link = &(*link)->next;
    struct scratch_block *block = *link;
    *link = block->next;
    block->tensor->deleter(block->tensor);
    free(block);
}

ndm_allocator torch_allocator(torch_scratch *scratch)
{
    return (ndm_allocator){allocate, release, scratch};
}
