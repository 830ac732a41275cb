#include "tests/faults/heap.h"

#include "tests/faults/shortage.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* The linker gives these names. */
#define WRAP(name) \
    __typeof__(name) real_##name __asm__("__real_" #name), counted_##name __asm__("__wrap_" #name)
WRAP(malloc);
WRAP(calloc);
WRAP(aligned_alloc);
WRAP(posix_memalign);
WRAP(free);
WRAP(mmap);
WRAP(munmap);

/* A list and not a count, since `free` also gets blocks from the C library, as after getline. */
static void *blocks[1024];
static int count;
static bool watching;

void heap_begin_watch(void)
{
    count = 0;
    watching = true;
}

int heap_end_watch(void)
{
    watching = false;
    return count;
}

static void *remember(void *block)
{
    if (count == sizeof blocks / sizeof *blocks) {
        puts("Bail out! Too many blocks are allocated.");
        exit(1);
    }
    if (block && watching)
        blocks[count++] = block;
    return block;
}

static void forget(const void *block)
{
    for (int k = count - 1; k >= 0; k--)
        if (blocks[k] == block)
            blocks[k] = blocks[--count];
}

static bool refuses(void)
{
    bool strikes = shortage_strikes();
    if (strikes)
        errno = ENOMEM;
    return strikes;
}

void *counted_malloc(size_t bytes) { return refuses() ? NULL : remember(real_malloc(bytes)); }

void *counted_calloc(size_t items, size_t bytes)
{
    return refuses() ? NULL : remember(real_calloc(items, bytes));
}

void *counted_aligned_alloc(size_t alignment, size_t bytes)
{
    return refuses() ? NULL : remember(real_aligned_alloc(alignment, bytes));
}

int counted_posix_memalign(void **block, size_t alignment, size_t bytes)
{
    int error = refuses() ? ENOMEM : real_posix_memalign(block, alignment, bytes);
    if (!error)
        remember(*block);
    return error;
}

void counted_free(void *block)
{
    forget(block);
    real_free(block);
}

void *counted_mmap(void *hint, size_t bytes, int protection, int flags, int file, off_t offset)
{
    void *mapped = refuses() ? MAP_FAILED : real_mmap(hint, bytes, protection, flags, file, offset);
    return mapped == MAP_FAILED ? mapped : remember(mapped);
}

int counted_munmap(void *mapped, size_t bytes)
{
    forget(mapped);
    return real_munmap(mapped, bytes);
}
