#include "tests/unit/suite.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct kept {
    struct kept *next;
    ndm_view owned, pinned;
    _Alignas(16) char bytes[];
} kept;

static kept *all_kept;

void *scratch(int64_t bytes)
{
    kept *item = calloc(1, sizeof *item + (size_t)bytes);
    if (!item)
        abort();
    item->next = all_kept;
    all_kept = item;
    return item->bytes;
}

void free_test_memory(void)
{
    while (all_kept) {
        kept *item = all_kept;
        all_kept = item->next;
        ndm_free(ctx, &item->owned);
        ndm_free_pinned(ctx, &item->pinned);
        free(item);
    }
}

ndm_view *host_array(const void *data, int32_t dtype, int32_t rank, const int64_t *shape)
{
    ndm_view *view = scratch(sizeof *view);
    OK(ndm_view_wrap(view, (void *)data, dtype, rank, shape, NDM_ROW_MAJOR));
    return view;
}

ndm_view *own_array(const void *data, int32_t dtype, int32_t rank, const int64_t *shape)
{
    ndm_view *view = scratch(sizeof *view);
    OK(ndm_alloc(ctx, view, dtype, rank, shape));
    all_kept->owned = *view;
    if (data)
        OK(ndm_copy(ctx, view, host_array(data, dtype, rank, shape), NULL));
    return view;
}

ndm_view *pinned_array(const void *data, int32_t dtype, int32_t rank, const int64_t *shape)
{
    ndm_view *view = scratch(sizeof *view);
    OK(ndm_alloc_pinned(ctx, view, dtype, rank, shape));
    all_kept->pinned = *view;
    if (data && view->data)
        memcpy(view->data, data, (size_t)(ndm_view_count(view) * bytes_of(dtype)));
    return view;
}

ndm_view *sliced(const ndm_view *view, int32_t axis, int64_t start, int64_t stop, int64_t step)
{
    ndm_view *slice = scratch(sizeof *slice);
    OK(ndm_view_slice(slice, view, axis, start, stop, step));
    return slice;
}

bool ctx_is_gpu(void) { return strcmp(ndm_context_backend(ctx), "cpu") != 0; }

void expect_status(ndm_status got, ndm_status want, const char *words, const char *file, int line)
{
    if (got != want || !strstr(ndm_last_error(), words))
        ck_abort_msg("%s:%d: expected \"%s\" with \"%s\", got \"%s\": %s", file, line,
                     ndm_status_text(want), words, ndm_status_text(got), ndm_last_error());
}

void expect_bytes(const ndm_view *view, const void *bytes, const char *file, int line)
{
    int64_t width = bytes_of(view->dtype), size = ndm_view_count(view) * width;
    const char *got = scratch(size), *want = bytes;
    expect_status(ndm_copy(ctx, host_array(got, view->dtype, view->rank, view->shape), view, NULL),
                  NDM_OK, "", file, line);
    int shown = facts_of(view->dtype)->part_bytes;
    for (int64_t at = 0; at < size; at += shown)
        if (read_bits(got + at, shown) != read_bits(want + at, shown))
            ck_abort_msg("%s:%d: %s element %" PRId64 " has bits %" PRIX64 ", expected %" PRIX64,
                         file, line, ndm_dtype_name(view->dtype), at / width,
                         read_bits(got + at, shown), read_bits(want + at, shown));
}
