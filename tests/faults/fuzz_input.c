/* Turns a fuzzer's bytes into numbers, options and views. */
#include "tests/faults/fuzz.h"
#include "tools/verify/oracle/oracle.h"

int choose(input *in, int count) { return in->next < in->end ? *in->next++ % count : 0; }
bool rarely(input *in) { return choose(in, 16) == 15; }

static uint64_t choose_bits(input *in, int bytes)
{
    uint64_t bits = 0;
    while (bytes--)
        bits = bits << 8 | (uint64_t)choose(in, 256);
    return bits;
}

int64_t choose_number(input *in)
{
    int kind = choose(in, 8);
    if (kind < 4)
        return kind == 3 ? -choose(in, 256) : choose(in, kind == 2 ? 256 : 8);
    if (kind == 7)
        return (int64_t)choose_bits(in, 8);
    uint64_t near_power = UINT64_C(1) << choose(in, 64);
    near_power += (uint64_t)(choose(in, 9) - 4);
    return (int64_t)(kind == 6 ? -near_power : near_power);
}

int32_t choose_dtype(input *in) { return NDM_BOOL + choose(in, NDM_F4E2M1X2); }
int32_t choose_rank(input *in) { return rarely(in) ? choose(in, NDM_MAX_RANK + 1) : choose(in, 5); }

void choose_extents(input *in, int32_t rank, int64_t shape[NDM_MAX_RANK])
{
    for (int axis = 0; axis < rank && axis < NDM_MAX_RANK; axis++) {
        int extent = 1 + choose(in, 8);
        shape[axis] = extent == 8 ? choose_number(in) : extent;
    }
}

ndm_options choose_options(input *in)
{
    int bits = choose(in, 16 * (NDM_INDEX_STRICT + 1));
    ndm_options options = {(uint32_t)bits & 7, bits >> 4, bits >> 3 & 1};
    if (rarely(in)) {
        int at = choose(in, sizeof options);
        ((uint8_t *)&options)[at] = (uint8_t)choose(in, 256);
    }
    return options;
}

static bool has_dtype_and_rank(const ndm_view *view)
{
    return view->dtype >= NDM_BOOL && view->dtype <= NDM_F4E2M1X2 && view->rank >= 0 &&
           view->rank <= NDM_MAX_RANK;
}

static bool has_elements(const ndm_view *view)
{
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] <= 0)
            return false;
    return true;
}

double extent_product(const ndm_view *view)
{
    double product = 1;
    for (int axis = 0; axis < view->rank && axis < NDM_MAX_RANK; axis++)
        product *= view->shape[axis] > 0 ? (double)view->shape[axis] : 1;
    return product;
}

/* The bytes on each side of `data`. Doubles cannot overflow here, and are exact within the arena.
 */
typedef struct reach {
    double below, above;
} reach;

static reach reach_of(const ndm_view *view)
{
    reach found = {0, bytes_of(view->dtype)};
    for (int axis = 0; axis < view->rank; axis++) {
        double bytes =
            ((double)view->shape[axis] - 1) * (double)view->strides[axis] * bytes_of(view->dtype);
        *(bytes < 0 ? &found.below : &found.above) += bytes < 0 ? -bytes : bytes;
    }
    return found;
}

bool is_well_formed(const ndm_view *view)
{
    if (!has_dtype_and_rank(view))
        return false;
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] < 0)
            return false;
    if (!has_elements(view))
        return true;
    const double most = 0x1.0001p63; /* with room for rounding */
    return view->data && reach_of(view).below + reach_of(view).above < most &&
           extent_product(view) * bytes_of(view->dtype) < most;
}

bool stays_in_arena(const ndm_view *view)
{
    if (!has_dtype_and_rank(view) || !has_elements(view) || !view->data)
        return true;
    double offset = (double)((uintptr_t)view->data - (uintptr_t)arena);
    return reach_of(view).below <= offset && offset + reach_of(view).above <= ARENA_BYTES;
}

/* Nested strides, in any rotation of the axes, of which some are then changed. */
static void choose_strides(input *in, ndm_view *view)
{
    uint64_t dense = 1;
    int turn = choose(in, NDM_MAX_RANK);
    for (int k = view->rank - 1; k >= 0; k--) {
        int axis = (k + turn) % view->rank, kind = choose(in, 16);
        dense = kind == 11 ? dense + 1 : kind == 12 ? dense * 2 : dense;
        view->strides[axis] = kind == 15 ? choose_number(in) : (int64_t)dense;
        if (kind == 13 || kind == 14)
            view->strides[axis] = kind == 13 ? (int64_t)-dense : 0;
        else if (kind == 10)
            view->strides[axis] = (int64_t)(dense / 2 + 1);
        dense *= kind == 14 ? 1 : (uint64_t)view->shape[axis];
    }
}

void *address(uint64_t bits)
{
    return (void *)(uintptr_t)bits; /* NOLINT(performance-no-int-to-ptr) */
}

void choose_layout(input *in, ndm_view *view)
{
    choose_strides(in, view);
    reach span = reach_of(view);
    double room = ARENA_BYTES - span.below - span.above;
    /* At either end of the arena, the sanitizer sees one byte too many. */
    int site = choose(in, 4);
    if (room < 0)
        view->data =
            site ? address((UINT64_C(1) << (60 + site)) + (uint64_t)choose(in, 256)) : arena;
    else if (site < 2)
        view->data = arena + (int)span.below + site * (ptrdiff_t)room;
    else
        view->data = arena + (int)span.below + choose_bits(in, site - 1) % ((uint64_t)room + 1);
}

ndm_view choose_view(input *in)
{
    ndm_view view = {.dtype = choose_dtype(in)};
    view.rank = choose_rank(in);
    choose_extents(in, view.rank, view.shape);
    choose_layout(in, &view);
    return view;
}

void damage(input *in, ndm_view *view)
{
    int field = choose(in, 9), axis = choose(in, NDM_MAX_RANK);
    int64_t value = choose_number(in);
    switch (field) {
    case 0: view->shape[axis] = value; break;
    case 1: view->strides[axis] = value; break;
    case 2: view->data = address((uint64_t)value); break;
    case 3: view->dtype = (int32_t)value; break;
    case 4: view->rank = (int32_t)value; break;
    case 5: view->memory = (int32_t)value; break;
    case 6: view->device = (int32_t)value; break;
    case 7: view->flags = (uint64_t)value; break;
    default: view->reserved[axis % 4] = (uint64_t)value;
    }
}
