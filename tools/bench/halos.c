/* The 26 halo regions of a 3-D array, to or from one packed buffer: in a batch, or a call each. */
#include "tools/bench/bench.h"
#include "tools/verify/oracle/oracle.h"

enum { AXES = 3, REGIONS = 26, DEPTH = BENCH_HALO_DEPTH };

typedef struct exchange {
    ndm_view boxes[2][REGIONS]; /* for DST and SRC */
    int64_t bytes;              /* of the packed buffer */
} exchange;

static const ndm_options async = {.flags = NDM_ASYNC};

static bool copy_as_batch(bench_rig *rig, const void *argument)
{
    const exchange *e = argument;
    return bench_ok(rig, ndm_copy_batch(rig->ctx, REGIONS, e->boxes[DST], e->boxes[SRC], &async));
}

static bool copy_one_by_one(bench_rig *rig, const void *argument)
{
    const exchange *e = argument;
    for (int k = 0; k < REGIONS; k++)
        if (!bench_ok(rig, ndm_copy(rig->ctx, &e->boxes[DST][k], &e->boxes[SRC][k], &async)))
            return false;
    return true;
}

/* A region's sides are the digits of its number in base 3, with the centre left out. Unpacking
 * fills the array's outer layers, and packing reads those just inside them. */
static ndm_view region_of(const ndm_view *array, int number, bool packing)
{
    ndm_view region = *array;
    int64_t inset = packing ? DEPTH : 0;
    for (int axis = AXES - 1, sides = number + (number >= REGIONS / 2); axis >= 0; axis--) {
        int64_t extent = array->shape[axis];
        const int64_t first[] = {inset, DEPTH, extent - DEPTH - inset};
        region.data =
            (char *)region.data + first[sides % 3] * array->strides[axis] * bytes_of(array->dtype);
        region.shape[axis] = sides % 3 == 1 ? extent - DEPTH - DEPTH : DEPTH;
        sides /= 3;
    }
    return region;
}

/* Moves *offset past the piece. */
static ndm_view packed_piece(const ndm_view *buffer, const ndm_view *region, int64_t *offset)
{
    ndm_view piece = *buffer;
    int64_t count = 1;
    for (int axis = AXES - 1; axis >= 0; axis--) {
        piece.shape[axis] = region->shape[axis];
        piece.strides[axis] = count;
        count *= region->shape[axis];
    }
    piece.data = (char *)buffer->data + *offset;
    *offset += count * bytes_of(buffer->dtype);
    return piece;
}

/* The viewed operand is the array, and the other's memory is the buffer. */
static void cut_regions(exchange *e, const bench_case *c, const op_call *whole)
{
    int array = c->view_of, buffer = array == SRC ? DST : SRC;
    e->bytes = 0;
    for (int k = 0; k < REGIONS; k++) {
        e->boxes[array][k] = region_of(&whole->view[array], k, array == SRC);
        e->boxes[buffer][k] = packed_piece(&whole->view[buffer], &e->boxes[array][k], &e->bytes);
    }
}

static bool check_regions(bench_rig *rig, const bench_case *c, const bench_setup *setup,
                          const exchange *done)
{
    exchange mirror;
    bench_setup one = *setup;
    cut_regions(&mirror, c, &setup->mirror);
    for (int k = 0; k < REGIONS; k++) {
        one.call.view[DST] = done->boxes[DST][k];
        one.mirror.view[SRC] = mirror.boxes[SRC][k];
        if (!bench_check(rig, c, &one))
            return false;
    }
    return true;
}

bool bench_measure_halos(bench_rig *rig, const bench_case *c, const bench_setup *setup,
                         bench_result *result)
{
    exchange e;
    bench_step *step = c->form == HALO_BATCH ? copy_as_batch : copy_one_by_one;
    cut_regions(&e, c, &setup->call);
    result->bytes = 2 * e.bytes;
    return bench_first_step(rig, step, &e, &result->kernel) && check_regions(rig, c, setup, &e) &&
           bench_time(rig, step, &e, &result->us);
}
