/* On a machine of two NUMA nodes, which hwloc is told of here, ndm_alloc has the threads touch
 * every page. A program of its own, since the library surveys the machine once. Reports in TAP. */
#include <ndmove/ndmove.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BYTES = (64 << 20) + 1 };

static int64_t untouched_pages(ndm_context *ctx, int32_t threads)
{
    static unsigned char resident[BYTES / 4096 + 1];
    ndm_view view;
    if (ndm_set_threads(ctx, threads) != NDM_OK ||
        ndm_alloc(ctx, &view, NDM_U8, 1, (int64_t[]){BYTES}) != NDM_OK ||
        mincore(view.data, BYTES, resident) != 0)
        return -1;
    int64_t untouched = 0;
    for (int64_t page = 0; page * sysconf(_SC_PAGESIZE) < BYTES; page++)
        untouched += !(resident[page] & 1);
    ndm_free(ctx, &view);
    return untouched;
}

int main(void)
{
    ndm_context *ctx = NULL;
    setenv("HWLOC_SYNTHETIC", "pack:2 numa:1 core:2 pu:1", 1);
    if (ndm_open(&ctx, "cpu") != NDM_OK)
        return 1;
    int64_t alone = untouched_pages(ctx, 1), together = untouched_pages(ctx, 3);
    printf("%s 1 - one thread leaves pages to their first writer\n", alone > 0 ? "ok" : "not ok");
    printf("%s 2 - several threads touch every page\n1..2\n", together == 0 ? "ok" : "not ok");
    ndm_close(ctx);
    return 0;
}
