/* Pageable transfers behind slow work, up to many times the size of a staging buffer. */
#include "tests/unit/stream_work.h"
#include "tests/unit/test_streams.h"
#include "tools/verify/oracle/random.h"

#include <string.h>

#ifdef HAVE_CUDA

static const ndm_options async = {.flags = NDM_ASYNC};

enum { SIDE = 5003, PITCH = 5200, PLANE_BYTES = PITCH * PITCH * 4 };

typedef struct planes {
    char *noise, *host, *want;
    const ndm_view *device, *ballast;
} planes;

static planes new_planes(void)
{
    use_own_stream();
    planes p = {scratch(PLANE_BYTES), scratch(PLANE_BYTES), scratch(PLANE_BYTES),
                own_array(NULL, NDM_U8, SHAPE(PLANE_BYTES)), new_ballast()};
    for (uint64_t k = 0; k < PLANE_BYTES / 8; k++)
        memcpy(p.noise + 8 * k, &(uint64_t){scramble(k)}, 8);
    return p;
}

/* The host's side has its rows reversed, and the GPU's side is transposed. Both have gaps. */
static ndm_view *host_side(void *plane, int32_t dtype)
{
    ndm_view *whole = host_array(plane, dtype, SHAPE(PITCH, PITCH));
    return sliced(sliced(whole, 0, SIDE, 0, -1), 1, 101, 101 + SIDE, 1);
}

static ndm_view *device_side(void *plane, int32_t dtype, int32_t memory)
{
    ndm_view *whole = host_array(plane, dtype, SHAPE(PITCH, PITCH));
    whole->memory = memory;
    whole->device = memory == NDM_CUDA ? ndm_context_device(ctx) : 0;
    OK(ndm_view_permute(whole, whole, (int32_t[]){1, 0}));
    return sliced(sliced(whole, 0, 3, 3 + SIDE, 1), 1, 50, 50 + SIDE, 1);
}

/* An upload that ran early would be erased, and one that read its source late would find zeros. */
static void upload_plane(const planes *p, int32_t from, int32_t to)
{
    memset(p->want, 0x5A, PLANE_BYTES);
    OK(ndm_copy(ctx, device_side(p->want, to, NDM_HOST), host_side(p->noise, from), NULL));
    memcpy(p->host, p->noise, PLANE_BYTES);
    start_slow_work(p->ballast, streams[0]);
    CUDA(cudaMemsetAsync(p->device->data, 0x5A, PLANE_BYTES, streams[0]));
    OK(ndm_copy(ctx, device_side(p->device->data, to, NDM_CUDA), host_side(p->host, from), &async));
    memset(p->host, 0, PLANE_BYTES);
    copy_and_wait(p->host, p->device->data, PLANE_BYTES);
    ck_assert_msg(memcmp(p->host, p->want, PLANE_BYTES) == 0, "%s to %s differs from the CPU's",
                  ndm_dtype_name(from), ndm_dtype_name(to));
}

/* The source is produced behind the slow work, and the result is read without a wait. */
static void download_plane(const planes *p, int32_t from, int32_t to)
{
    void *source = own_array(NULL, NDM_U8, SHAPE(PLANE_BYTES))->data;
    memset(p->want, 0x5A, PLANE_BYTES);
    memset(p->host, 0x5A, PLANE_BYTES);
    OK(ndm_copy(ctx, host_side(p->want, to), device_side(p->noise, from, NDM_HOST), NULL));
    copy_and_wait(p->device->data, p->noise, PLANE_BYTES);
    start_slow_work(p->ballast, streams[0]);
    CUDA(cudaMemcpyAsync(source, p->device->data, PLANE_BYTES, cudaMemcpyDefault, streams[0]));
    OK(ndm_copy(ctx, host_side(p->host, to), device_side(source, from, NDM_CUDA), &async));
    ck_assert_msg(memcmp(p->host, p->want, PLANE_BYTES) == 0, "%s to %s differs from the CPU's",
                  ndm_dtype_name(from), ndm_dtype_name(to));
}

START_TEST(pageable_uploads_follow_slow_work)
{
    planes p = new_planes();
    upload_plane(&p, NDM_F32, NDM_BF16);
    upload_plane(&p, NDM_F16, NDM_F32);
}
END_TEST

START_TEST(pageable_downloads_follow_slow_work)
{
    planes p = new_planes();
    download_plane(&p, NDM_F32, NDM_BF16);
    download_plane(&p, NDM_F16, NDM_F32);
}
END_TEST

START_TEST(pageable_uploads_on_two_streams_share_no_buffer)
{
    use_own_stream();
    const ndm_view *held_up = own_array(NULL, NDM_U8, SHAPE(4)),
                   *prompt = own_array(NULL, NDM_U8, SHAPE(4));
    start_slow_work(new_ballast(), streams[1]);
    OK(ndm_set_stream(ctx, streams[1]));
    OK(ndm_copy(ctx, held_up, host_array("abcd", NDM_U8, SHAPE(4)), &async));
    OK(ndm_set_stream(ctx, streams[0]));
    for (int round = 0; round < 16; round++)
        OK(ndm_copy(ctx, prompt, host_array("wxyz", NDM_U8, SHAPE(4)), &async));
    CUDA(cudaStreamSynchronize(streams[1]));
    HOLDS(held_up, "abcd");
    HOLDS(prompt, "wxyz");
}
END_TEST

#endif

void stream_pageable_tests(void)
{
    WITH_CUDA(pageable_uploads_follow_slow_work);
    WITH_CUDA(pageable_downloads_follow_slow_work);
    WITH_CUDA(pageable_uploads_on_two_streams_share_no_buffer);
}
