/* A copy that cannot go directly is cut into chunks, each a box that is packed in the host side's
 * order. So the host streams, and the device does any permuting. */
#include "src/runtime/transfer.h"

#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/runtime/context.h"
#include "src/runtime/dispatch.h"

enum {
    SMALL_BUFFER = 256 << 10,
    LARGE_BUFFER = 8 << 20,
    MAX_SMALL = 4 << 20, /* bytes of a copy that the small ring takes */
    MIN_CHUNKS = 16,     /* the first and the last overlap with nothing */
    MIN_CHUNK = 1 << 20,
    DOWNLOAD_THREADS = 8,
    FEW_ELEMENTS = 1 << 16, /* cross in less time than a second launch takes */
    PACKED = NDMI_INDEX     /* a role that a copy has to spare */
};

typedef struct chunked_copy {
    ndmi_call *call;
    const ndmi_copy_plan *plan;
    int far;
    int32_t wire; /* the dtype that crosses */
    int ring;
    int64_t bytes; /* in all chunks */
    /* A chunk spans `box`, whose last axis is a part of `cut`. Axis 0 of `chunks` counts those. */
    ndmi_layout box, chunks;
    ndmi_axis cut;
    int64_t chunk_count;
} chunked_copy;

static int64_t buffer_bytes(int ring) { return ring ? LARGE_BUFFER : SMALL_BUFFER; }

static bool repeats_source(const ndmi_copy_plan *plan)
{
    for (int k = 0; k < plan->layout.rank; k++)
        if (plan->layout.axis[k].stride[NDMI_SRC] == 0)
            return true;
    return false;
}

/* The link is at its fastest on long runs that are read once. */
static bool reads_link_badly(const ndmi_copy_plan *plan)
{
    const ndmi_layout *layout = &plan->layout;
    for (int k = 1; k < layout->rank && ndmi_layout_count(layout) > FEW_ELEMENTS; k++)
        if (ndmi_abs(layout->axis[k].stride[NDMI_SRC]) < ndmi_abs(layout->axis[0].stride[NDMI_SRC]))
            return true;
    return repeats_source(plan);
}

ndmi_transfer_path ndmi_choose_path(const ndmi_call *call, const ndmi_copy_plan *plan,
                                    const ndmi_operand *dst, const ndmi_operand *src)
{
    ndmi_place farther = dst->place < src->place ? dst->place : src->place;
    int far = dst->place < src->place ? NDMI_DST : NDMI_SRC;
    bool has_device = dst->place == NDMI_DEVICE || src->place == NDMI_DEVICE;
    if (farther == NDMI_DEVICE)
        return (ndmi_transfer_path){NDMI_BY_DEVICE};
    if (!has_device && (farther == NDMI_PAGEABLE || call->worker == call->ctx->host))
        return (ndmi_transfer_path){NDMI_BY_HOST};
    if (farther == NDMI_PAGEABLE)
        return (ndmi_transfer_path){NDMI_BY_RING, far};
    if (farther == NDMI_PINNED && has_device && ndmi_plan_is_plain(plan))
        return (ndmi_transfer_path){NDMI_BY_DMA};
    if (!ndmi_is_aligned(dst))
        return (ndmi_transfer_path){NDMI_BY_STAGING, NDMI_DST};
    if (!ndmi_is_aligned(src) || (src->place == NDMI_PINNED && reads_link_badly(plan)))
        return (ndmi_transfer_path){NDMI_BY_STAGING, NDMI_SRC};
    return (ndmi_transfer_path){NDMI_BY_DEVICE};
}

/* Lists the axes along which the source moves, in the host side's order. */
static void start_chunked_copy(chunked_copy *c, ndmi_call *call, const ndmi_copy_plan *plan,
                               ndmi_transfer_path path)
{
    int32_t far_dtype = path.far == NDMI_DST ? plan->cast.to : plan->cast.from;
    int32_t near_dtype = path.far == NDMI_DST ? plan->cast.from : plan->cast.to;
    bool host_casts = path.route == NDMI_BY_RING && ndmi_width(near_dtype) < ndmi_width(far_dtype);
    c->call = call;
    c->plan = plan;
    c->far = path.far;
    c->wire = host_casts ? near_dtype : far_dtype;
    c->box.rank = 0;
    for (int k = 0; k < plan->layout.rank; k++)
        if (plan->layout.axis[k].stride[NDMI_SRC] != 0)
            ndmi_layout_push(&c->box, plan->layout.axis[k]);
    ndmi_layout_sort(&c->box, c->far);
    ndmi_layout_merge(&c->box);
    c->bytes = ndmi_product(ndmi_layout_count(&c->box), ndmi_width(c->wire));
    c->ring = c->bytes > MAX_SMALL;
}

/* Keeps the fastest axes in the box, as many as a buffer holds, and leaves the rest to `chunks`. */
static void cut_into_chunks(chunked_copy *c)
{
    int64_t room = ndmi_min(buffer_bytes(c->ring), ndmi_max(c->bytes / MIN_CHUNKS, MIN_CHUNK));
    int64_t bytes = ndmi_width(c->wire);
    ndmi_axis *axis = c->box.axis, *end = c->box.axis + c->box.rank;
    for (axis->stride[PACKED] = bytes; axis + 1 < end && axis->extent <= room / bytes;
         axis->stride[PACKED] = bytes)
        bytes *= axis++->extent;
    c->cut = *axis;
    c->box.rank = (int)(axis - c->box.axis) + 1;
    c->chunks.rank = 0;
    for (const ndmi_axis *slower = axis + 1; slower < end; slower++)
        ndmi_layout_push(&c->chunks, *slower);
    int64_t length = ndmi_min(room / bytes, c->cut.extent);
    ndmi_layout_count_parts(&c->chunks, c->cut, length);
    axis->extent = length;
    c->chunk_count = ndmi_layout_count(&c->chunks);
}

/* Plans a chunk's way from the source to a buffer, or with NDMI_DST, from there to the destination.
 * Returns its bytes in the buffer. */
static int64_t plan_leg(ndmi_copy_plan *leg, const chunked_copy *c, int64_t chunk, int role,
                        char *buffer)
{
    const ndmi_copy_plan *plan = c->plan;
    int64_t offset[NDMI_ROLES], bytes = ndmi_width(c->wire);
    ndmi_layout_offsets(&c->chunks, chunk, offset);
    if (role == NDMI_SRC)
        ndmi_start_copy(leg, buffer, plan->src + offset[role],
                        (ndmi_cast){plan->cast.from, c->wire, plan->cast.saturate});
    else
        ndmi_start_copy(leg, plan->dst + offset[role], buffer,
                        (ndmi_cast){c->wire, plan->cast.to, plan->cast.saturate});
    for (int k = 0; k < c->box.rank; k++) {
        const ndmi_axis *whole = &c->box.axis[k];
        ndmi_axis axis = {whole->extent, {whole->stride[PACKED], whole->stride[PACKED]}};
        if (k == c->box.rank - 1)
            axis.extent = ndmi_min(axis.extent,
                                   c->cut.extent - chunk % c->chunks.axis[0].extent * axis.extent);
        axis.stride[role] = whole->stride[role];
        bytes *= axis.extent;
        ndmi_layout_push(&leg->layout, axis);
    }
    for (int k = 0; k < plan->layout.rank && role == NDMI_DST; k++)
        if (plan->layout.axis[k].stride[NDMI_SRC] == 0)
            ndmi_layout_push(&leg->layout, plan->layout.axis[k]);
    /* A plain copy into a buffer is faster through the cache, and a cast with the prefetching that
     * large copies get. */
    leg->siblings = role == NDMI_DST || leg->cast.from != leg->cast.to ? c->chunk_count - 1 : 0;
    ndmi_settle_copy(leg);
    return bytes;
}

static int fence_of(int64_t chunk) { return (int)(chunk % NDMI_FENCES); }

static char *buffer_of(const chunked_copy *c, int64_t chunk)
{
    return c->call->ctx->rings[c->ring] + fence_of(chunk) * buffer_bytes(c->ring);
}

/* The host's half of a chunk, once the device has finished with its buffer. */
static ndm_status host_leg(const chunked_copy *c, int64_t chunk)
{
    ndm_context *ctx = c->call->ctx;
    ndmi_copy_plan leg;
    plan_leg(&leg, c, chunk, c->far, buffer_of(c, chunk));
    NDMI_TRY(ctx->own->backend->await_fence(ctx->own, fence_of(chunk)));
    return ndmi_dispatch_copy(ctx->host, &leg);
}

/* Queues the device's half. A chunk that is one run there needs no kernel. */
static ndm_status device_leg(const chunked_copy *c, int64_t chunk)
{
    ndmi_queue *device = c->call->ctx->own;
    char *staging = c->call->staging_buffers[c->ring], *buffer = buffer_of(c, chunk);
    ndmi_copy_plan leg;
    int64_t bytes = plan_leg(&leg, c, chunk, c->far == NDMI_SRC ? NDMI_DST : NDMI_SRC, staging);
    bool plain = ndmi_plan_is_plain(&leg);
    if (c->far == NDMI_DST) {
        if (!plain)
            NDMI_TRY(ndmi_dispatch_copy(device, &leg));
        NDMI_TRY(ndmi_dispatch_transfer(device, buffer, plain ? leg.src : staging, bytes));
        return device->backend->set_fence(device, fence_of(chunk));
    }
    NDMI_TRY(ndmi_dispatch_transfer(device, plain ? leg.dst : staging, buffer, bytes));
    NDMI_TRY(device->backend->set_fence(device, fence_of(chunk)));
    return plain ? NDM_OK : ndmi_dispatch_copy(device, &leg);
}

static ndm_status upload(const chunked_copy *c)
{
    for (int64_t chunk = 0; chunk < c->chunk_count; chunk++) {
        NDMI_TRY(host_leg(c, chunk));
        NDMI_TRY(device_leg(c, chunk));
    }
    return NDM_OK;
}

/* The device stays a ring ahead of the host. */
static ndm_status download_chunks(const chunked_copy *c)
{
    for (int64_t chunk = 0, queued = 0; chunk < c->chunk_count; chunk++) {
        for (; queued < ndmi_min(chunk + NDMI_FENCES, c->chunk_count); queued++)
            NDMI_TRY(device_leg(c, queued));
        NDMI_TRY(host_leg(c, chunk));
    }
    return NDM_OK;
}

/* A few threads keep up with the link unless they widen or repeat, and each chunk waits for the
 * slowest of them. */
static ndm_status download(const chunked_copy *c)
{
    ndmi_queue *host = c->call->ctx->host;
    int32_t setting = host->threads;
    if (c->ring && c->wire == c->plan->cast.to && !repeats_source(c->plan))
        host->threads = (int32_t)ndmi_min(host->backend->max_threads(host), DOWNLOAD_THREADS);
    ndm_status status = download_chunks(c);
    host->threads = setting;
    return status;
}

/* The host's side moves in its own order and without a cast, which allows any alignment. */
static ndm_status pass_through_staging(const chunked_copy *c)
{
    ndmi_copy_plan leg;
    for (int64_t chunk = 0; chunk < c->chunk_count; chunk++) {
        for (int role = NDMI_SRC; role >= NDMI_DST; role--) {
            plan_leg(&leg, c, chunk, role, c->call->staging_buffers[c->ring]);
            NDMI_TRY(ndmi_dispatch_copy(c->call->ctx->own, &leg));
        }
    }
    return NDM_OK;
}

/* Whether each chunk of a copy through a ring is one run on the device, and so needs no staging
 * buffer. */
static bool needs_no_staging(const chunked_copy *c)
{
    int near = c->far == NDMI_SRC ? NDMI_DST : NDMI_SRC;
    int64_t run = ndmi_width(c->wire);
    for (int k = 0; k < c->box.rank; run *= c->box.axis[k++].extent)
        if (c->box.axis[k].stride[near] != run)
            return false;
    return c->wire == (near == NDMI_DST ? c->plan->cast.to : c->plan->cast.from) &&
           !repeats_source(c->plan);
}

static ndm_status equip(const chunked_copy *c, ndmi_route route)
{
    ndm_context *ctx = c->call->ctx;
    if (route == NDMI_BY_RING && !ctx->rings[c->ring])
        NDMI_TRY(ndmi_blame("staging", ndmi_alloc_pinned(ctx, NDMI_FENCES * buffer_bytes(c->ring),
                                                         (void **)&ctx->rings[c->ring])));
    if (c->call->staging_buffers[c->ring] || (route == NDMI_BY_RING && needs_no_staging(c)))
        return NDM_OK;
    return ndmi_blame("staging", ndmi_call_scratch(c->call, ctx->own, buffer_bytes(c->ring),
                                                   &c->call->staging_buffers[c->ring]));
}

ndm_status ndmi_prepare_transfer(ndmi_call *call, const ndmi_copy_plan *plan,
                                 ndmi_transfer_path path)
{
    if (path.route < NDMI_BY_RING)
        return NDM_OK;
    chunked_copy c;
    start_chunked_copy(&c, call, plan, path);
    return equip(&c, path.route);
}

ndm_status ndmi_transfer(ndmi_call *call, ndmi_copy_plan *plan, ndmi_transfer_path path)
{
    ndm_context *ctx = call->ctx;
    if (path.route == NDMI_BY_DMA)
        return ndmi_dispatch_transfer(ctx->own, plan->dst, plan->src,
                                      plan->layout.axis[0].extent * ndmi_width(plan->cast.to));
    if (path.route < NDMI_BY_RING)
        return ndmi_dispatch_copy(path.route == NDMI_BY_HOST ? ctx->host : ctx->own, plan);
    chunked_copy c;
    start_chunked_copy(&c, call, plan, path);
    NDMI_TRY(equip(&c, path.route));
    cut_into_chunks(&c);
    if (path.route == NDMI_BY_STAGING)
        return pass_through_staging(&c);
    return path.far == NDMI_SRC ? upload(&c) : download(&c);
}

ndm_status ndmi_prepare_move(ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *src)
{
    ndmi_copy_plan plan;
    ndmi_plan_copy(&plan, dst, src, false);
    return ndmi_prepare_transfer(call, &plan, ndmi_choose_path(call, &plan, dst, src));
}

ndm_status ndmi_move(ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *src)
{
    ndmi_copy_plan plan;
    ndmi_plan_copy(&plan, dst, src, ndmi_call_has(call, NDM_SATURATE));
    return ndmi_transfer(call, &plan, ndmi_choose_path(call, &plan, dst, src));
}
