/* A libFuzzer target over the public API. docs/faults.md says how to run it. */
#include "tests/faults/fuzz.h"

#include "tools/verify/oracle/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

uint8_t *arena;

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: %s is false. The last error: %s\n", file, line, condition,
            ndm_last_error());
    abort();
}

static void reset_arena(void)
{
    static uint8_t contents[ARENA_BYTES];
    if (!arena) {
        for (int k = ARENA_BYTES / 2; k < ARENA_BYTES; k++)
            contents[k] = (uint8_t)scramble((uint64_t)k);
        REQUIRE((arena = aligned_alloc(ARENA_BYTES, ARENA_BYTES)));
    }
    memcpy(arena, contents, ARENA_BYTES);
}

static void choose_setting(input *in, const char *name, const char *value)
{
    REQUIRE((choose(in, 2) ? setenv(name, value, 1) : unsetenv(name)) == 0);
}

static void describe_device(const char *name, int32_t device, size_t size)
{
    char *text = malloc(size);
    if (ndm_device_describe(name, device, text, size) == NDM_OK && size > 0)
        REQUIRE(strlen(text) < size);
    free(text);
}

static void fuzz_backend_string(input *in)
{
    static const char *const starts[] = {"", "cpu", "cpu:", "cuda", "cuda:", "auto", "cpu:near"};
    const char *start = starts[choose(in, sizeof starts / sizeof *starts)];
    int32_t device = (int32_t)choose_number(in), count = 0;
    size_t size = (size_t)choose(in, 256);
    char *name = NULL, rest[256] = "";
    for (size_t k = 0; k + 1 < sizeof rest; k++)
        rest[k] = (char)choose(in, 256);
    REQUIRE(asprintf(&name, "%s%s", start, rest) >= 0);
    ndm_context *ctx = NULL;
    REQUIRE((ndm_open(&ctx, name) == NDM_OK) == (ctx != NULL));
    REQUIRE(!ctx || strcmp(name, "auto") == 0 ||
            strncmp(name, ndm_context_backend(ctx), strcspn(name, ":")) == 0);
    ndm_close(ctx);
    REQUIRE((ndm_device_count(name, &count) == NDM_OK) == (count > 0));
    REQUIRE(!ndm_dtype_from_name(name) ||
            strcmp(ndm_dtype_name(ndm_dtype_from_name(name)), name) == 0);
    describe_device(name, device, size);
    free(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    input in = {bytes, size ? bytes + size : bytes};
    reset_arena();
    choose_setting(&in, "NDM_CPU_ISA", "portable");
    choose_setting(&in, "NDM_CPU_CACHE", "0"); /* small calls then take the ways of large ones */
    switch (choose(&in, 16)) {
    case 0: fuzz_backend_string(&in); break;
    case 1: fuzz_dlpack(&in); break;
    case 2:
    case 3: fuzz_view_helpers(&in); break;
    case 4: fuzz_recipe(&in); break;
    default: fuzz_operation(&in);
    }
    return 0;
}
