/* Chains of view helpers, recipes, and DLPack structs. Nothing here touches an element. */
#include "src/interop/dlpack_abi.h"
#include "tests/faults/fuzz.h"
#include "tools/verify/oracle/blocks.h"

#include <ndmove/dlpack.h>
#include <stdlib.h>
#include <string.h>

/* No longer than the rank, so that the sanitizer sees a read past it. */
static void *exactly(const void *entries, int32_t rank, size_t entry_bytes)
{
    size_t bytes = rank > 0 && rank <= NDM_MAX_RANK ? (size_t)rank * entry_bytes : 0;
    void *copy = malloc(bytes + 1);
    REQUIRE(copy);
    return memcpy(copy, entries, bytes);
}

static ndm_status permute(input *in, ndm_view *view)
{
    int32_t axes[NDM_MAX_RANK], turn = choose(in, NDM_MAX_RANK);
    for (int k = 0; k < NDM_MAX_RANK; k++)
        axes[k] = view->rank > 0 ? (k + turn) % view->rank : 0;
    if (rarely(in))
        axes[turn] = (int32_t)choose_number(in);
    int32_t *given = exactly(axes, view->rank, sizeof *axes);
    ndm_status status = ndm_view_permute(view, view, given);
    free(given);
    return status;
}

static ndm_status give_shape(input *in, ndm_view *view, bool wraps)
{
    int64_t extents[NDM_MAX_RANK] = {0};
    int32_t rank = choose_rank(in);
    choose_extents(in, rank, extents);
    int64_t *shape = rarely(in) ? NULL : exactly(extents, rank, sizeof *extents);
    int choice = choose(in, 3);
    ndm_status status = wraps    ? ndm_view_wrap(view, arena, view->dtype, rank, shape, choice)
                        : choice ? ndm_view_reshape(view, view, rank, shape)
                                 : ndm_view_broadcast(view, view, rank, shape);
    free(shape);
    return status;
}

static ndm_status derive(input *in, ndm_view *view)
{
    int helper = choose(in, 6);
    if (helper < 2)
        return helper ? permute(in, view) : give_shape(in, view, false);
    int64_t first = choose_number(in);
    if (helper == 2)
        return ndm_view_reinterpret(view, view, (int32_t)first);
    int64_t start = choose_number(in);
    if (helper == 3)
        return ndm_view_select(view, view, (int32_t)first, start);
    if (helper == 4)
        return ndm_view_tiled_scales(view, view, first, start);
    int64_t stop = choose_number(in);
    return ndm_view_slice(view, view, (int32_t)first, start, stop, choose_number(in));
}

void fuzz_view_helpers(input *in)
{
    ndm_view view = choose_view(in);
    if (rarely(in))
        damage(in, &view);
    if (rarely(in) && give_shape(in, &view, true) == NDM_OK)
        REQUIRE(is_well_formed(&view));
    for (int left = 1 + choose(in, 4); left > 0; left--) {
        ndm_view before = view;
        if (derive(in, &view) != NDM_OK) {
            REQUIRE(memcmp(&view, &before, sizeof view) == 0);
            continue;
        }
        REQUIRE(is_well_formed(&before) && is_well_formed(&view) && ndm_view_count(&view) >= 0);
        REQUIRE(stays_in_arena(&view) || !stays_in_arena(&before));
    }
}

void fuzz_recipe(input *in)
{
    ndm_scaling scaling;
    ndm_view values = choose_view(in), codes = {0}, scales = {0};
    if (rarely(in))
        damage(in, &values);
    const char *name = ndm_recipe_name(choose(in, 10));
    int64_t *shape = rarely(in) ? NULL : exactly(values.shape, values.rank, sizeof *shape);
    ndm_status status = ndm_recipe(&scaling, &codes, &scales, name, values.rank, shape);
    free(shape);
    if (status != NDM_OK) {
        REQUIRE(codes.dtype == 0 && scales.dtype == 0);
        return;
    }
    codes.data = scales.data = arena;
    REQUIRE(is_well_formed(&codes) && is_well_formed(&scales));
    REQUIRE(codes.rank == values.rank && scales.rank == values.rank);
    for (int k = 0; k < values.rank; k++)
        REQUIRE(scales.shape[k] == blocks_along(scaling.block[k], values.shape[k]));
}

static ndmi_dl_tensor choose_dl_tensor(input *in)
{
    ndm_view view = choose_view(in);
    if (rarely(in))
        damage(in, &view);
    ndmi_dl_tensor dl = {view.data, NDMI_DL_CPU, view.device, view.rank};
    dl.code = (uint8_t)choose(in, 256);
    dl.bits = (uint8_t)(rarely(in) ? choose(in, 256) : 4 << choose(in, 6));
    dl.lanes = rarely(in) ? (uint16_t)choose_number(in) : dl.bits == 4 ? 2 : 1;
    dl.device_type = rarely(in) ? (int32_t)choose_number(in) : NDMI_DL_CPU;
    dl.byte_offset = (uint64_t)choose_number(in);
    dl.shape = rarely(in) ? NULL : exactly(view.shape, view.rank, sizeof *view.shape);
    dl.strides = rarely(in) ? NULL : exactly(view.strides, view.rank, sizeof *view.strides);
    return dl;
}

static void count_deletion(ndmi_dl_versioned *managed) { ++*(int *)managed->manager; }

static void export_and_compare(ndm_tensor *tensor)
{
    struct DLManagedTensorVersioned *exported = NULL;
    const ndm_view *view = ndm_tensor_view(tensor);
    ndm_view again = {0};
    REQUIRE(is_well_formed(view));
    REQUIRE(ndm_tensor_to_dlpack_versioned(tensor, &exported) == NDM_OK);
    REQUIRE(ndm_view_from_dlpack_versioned(&again, exported) == NDM_OK);
    REQUIRE(again.data == view->data && again.dtype == view->dtype && again.flags == view->flags &&
            memcmp(again.shape, view->shape, sizeof again.shape) == 0);
    ((ndmi_dl_versioned *)exported)->deleter((ndmi_dl_versioned *)exported);
}

void fuzz_dlpack(input *in)
{
    int deletions = 0;
    ndmi_dl_versioned managed = {NDMI_DL_MAJOR, 0, &deletions, count_deletion};
    managed.tensor = choose_dl_tensor(in);
    managed.flags = (uint64_t)choose_number(in);
    managed.major += (uint32_t)choose_number(in);
    ndm_view view;
    ndm_tensor *tensor = NULL;
    ndm_status plain = ndm_view_from_dlpack(&view, &managed.tensor);
    ndm_status status = ndm_tensor_from_dlpack_versioned(&tensor, (void *)&managed);
    bool is_padded = managed.flags & NDMI_DL_PADDED && managed.tensor.bits < 8;
    ndm_status known = is_padded ? NDM_ERR_DTYPE : plain;
    REQUIRE(status == (managed.major == NDMI_DL_MAJOR ? known : NDM_ERR_UNSUPPORTED));
    if (status == NDM_OK)
        export_and_compare(tensor);
    ndm_tensor_release(tensor);
    REQUIRE(deletions == (status == NDM_OK));
    free(managed.tensor.shape);
    free(managed.tensor.strides);
}
