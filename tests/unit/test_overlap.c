/* The overlap search, against counting. */
#include "tests/unit/suite.h"
#include "tools/verify/oracle/box.h"
#include "tools/verify/oracle/random.h"
#include "tools/verify/run.h"

#include <string.h>

enum { ARENA = 4096 };

static ndm_view tangled_view(rng *r, void *arena, int32_t dtype, const ndm_view *like)
{
    ndm_view view = like ? *like : (ndm_view){.rank = (int32_t)rng_between(r, 1, 4)};
    view.dtype = dtype;
    view.data = (char *)arena + ARENA / 2 + rng_between(r, -40, 40);
    for (int axis = 0; axis < view.rank; axis++) {
        view.shape[axis] = like ? like->shape[axis] : rng_between(r, 1, 4);
        view.strides[axis] = rng_between(r, -30, 30);
    }
    return view;
}

static bool names_twice(const ndm_view *view)
{
    bool seen[ARENA] = {false};
    box b = box_of(view);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b)) {
        bool *element = &seen[ARENA / 2 + offset_at(view, b.at, b.rank)];
        if (*element)
            return true;
        *element = true;
    }
    return false;
}

/* Any wrong answer about sharing shows as a source that was not read first. */
START_TEST(tangled_strides_are_judged_exactly)
{
    uint8_t arena[ARENA], original[ARENA], want[ARENA];
    int refused = 0;
    rng r = rng_stream(11, 0);
    for (int k = 0; k < ARENA; k++)
        original[k] = (uint8_t)rng_bits(&r);
    for (int round = 0; round < 20000; round++) {
        op_call call = {.kind = OP_COPY};
        call.view[DST] = tangled_view(&r, arena, rng_one_in(&r, 2) ? NDM_U8 : NDM_U32, NULL);
        call.view[SRC] =
            tangled_view(&r, arena, rng_one_in(&r, 2) ? NDM_U8 : NDM_U16, &call.view[DST]);
        bool twice = names_twice(&call.view[DST]);
        memcpy(arena, original, ARENA);
        memcpy(want, original, ARENA);
        FAILS(op_invoke(ctx, &call), twice ? NDM_ERR_OVERLAP : NDM_OK, "");
        call.view[DST].data = want + ((uint8_t *)call.view[DST].data - arena);
        call.view[SRC].data = original + ((uint8_t *)call.view[SRC].data - arena);
        if (!twice)
            oracle_run(&call);
        refused += twice;
        if (memcmp(arena, want, ARENA) != 0)
            ck_abort_msg("round %d wrote the wrong bytes", round);
    }
    ck_assert(refused > 1000 && refused < 19000);
}
END_TEST

/* A temporary would take a second kernel. */
static void expect_one_kernel(const ndm_view *dst, const ndm_view *src)
{
    uint64_t before = kernel_uses(ctx, "");
    OK(ndm_copy(ctx, dst, src, NULL));
    ck_assert_uint_eq(kernel_uses(ctx, ""), before + 1);
}

START_TEST(views_that_only_interleave_need_no_temporary)
{
    ndm_view *cube =
        own_array(scratch((int64_t)4 * 130 * 130 * 130), NDM_F32, SHAPE(130, 130, 130));
    for (int32_t axis = 0; axis < 3; axis++) {
        expect_one_kernel(sliced(cube, axis, 0, 2, 1), sliced(cube, axis, -4, -2, 1));
        expect_one_kernel(sliced(cube, axis, 0, 130, 2), sliced(cube, axis, 1, 130, 2));
        expect_one_kernel(sliced(cube, axis, 0, 64, 2), sliced(cube, axis, 1, 128, 4));
    }
}
END_TEST

START_TEST(a_hopeless_search_gives_up)
{
    /* Distinct subset sums, which only trying the subsets can show. Never touched. */
    ndm_view dst = {.data = scratch(1), .dtype = NDM_U8, .rank = 40};
    for (int axis = 0; axis < dst.rank; axis++) {
        dst.shape[axis] = 2;
        dst.strides[axis] = (INT64_C(1) << 50) + (int64_t)(scramble((uint64_t)axis + 1) >> 14);
    }
    FAILS(ndm_fill(ctx, &dst, host_array(dst.data, NDM_U8, 0, NULL), NULL), NDM_ERR_UNSUPPORTED,
          "too tangled");
}
END_TEST

void overlap_tests(void)
{
    run_on_each_backend(views_that_only_interleave_need_no_temporary);
    run_on_cpu(tangled_strides_are_judged_exactly);
    run_on_cpu(a_hopeless_search_gives_up);
}
