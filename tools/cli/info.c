#include "tools/cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void list_devices(const char *backend)
{
    int32_t count = 0;
    if (ndm_device_count(backend, &count) != NDM_OK)
        printf("%-7s unavailable: %s\n", backend, ndm_last_error());
    for (int32_t device = 0; device < count; device++) {
        char name[32], text[256];
        snprintf(name, sizeof name, "%s:%d", backend, device);
        bool described = ndm_device_describe(backend, device, text, sizeof text) == NDM_OK;
        printf("%-7s %s\n", strcmp(backend, "cpu") ? name : backend,
               described ? text : ndm_last_error());
    }
}

/* Opens only the device that a program would get, since an open GPU holds memory. */
static void show_default(void)
{
    const char *chosen = getenv("NDM_BACKEND");
    ndm_context *ctx = NULL;
    int32_t gpus = 0;
    if (ndm_open(&ctx, NULL) != NDM_OK) {
        printf("default unavailable: %s\n", ndm_last_error());
        return;
    }
    bool on_cpu = strcmp(ndm_context_backend(ctx), "cpu") == 0, forced = chosen && *chosen;
    printf("default %s", ndm_context_backend(ctx));
    if (!on_cpu)
        printf(":%d", ndm_context_device(ctx));
    ndm_close(ctx);
    if (forced) {
        printf(" (NDM_BACKEND=%s)", chosen);
    } else if (on_cpu && ndm_device_count("cuda", &gpus) == NDM_OK) {
        if (ndm_open(&ctx, "cuda") != NDM_OK)
            printf(" (cuda is unusable: %s)", ndm_last_error());
        ndm_close(ctx);
    }
    putchar('\n');
}

int cli_info(int argc, char **argv)
{
    if (argc > 1)
        return strcmp(argv[1], "--help") == 0 ? cli_help()
                                              : cli_misuse("unexpected argument", argv[1]);
    printf("ndmove %s\n", ndm_version());
    for (int32_t k = 0; ndm_backend_name(k); k++)
        list_devices(ndm_backend_name(k));
    show_default();
    return 0;
}
