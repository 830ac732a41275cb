/* The budget that a batch's overlap searches share. No element is ever touched here, so the views
 * may be far larger than any memory. */
#include "src/core/overlap.h"
#include "tests/faults/tap.h"
#include "tools/verify/oracle/random.h"

#include <string.h>
#include <time.h>

enum { MAX_PAIRS = 100 };

static ndm_context *ctx;
static ndm_view dsts[MAX_PAIRS], srcs[MAX_PAIRS];

static ndm_view byte_at(uint64_t address)
{
    return (ndm_view){(void *)(uintptr_t)address, NDM_U8}; /* NOLINT(performance-no-int-to-ptr) */
}

/* Distinct subset sums, which only trying the subsets can show. Each number has its own bytes. */
static ndm_view tangle(int number)
{
    ndm_view view = byte_at(((uint64_t)number + 1) << 57);
    for (view.rank = 0; view.rank < 40; view.rank++) {
        view.shape[view.rank] = 2;
        view.strides[view.rank] =
            (INT64_C(1) << 50) + (int64_t)(scramble((uint64_t)view.rank + 1) >> 14);
    }
    return view;
}

static const char *expect_refusal(int pairs, ndm_status wanted, const char *phrase)
{
    for (int k = 0; k < pairs; k++)
        srcs[k] = byte_at(1);
    ndm_status status = ndm_copy_batch(ctx, (size_t)pairs, dsts, srcs, NULL);
    if (status == wanted && strstr(ndm_last_error(), phrase))
        return NULL;
    return problem("expected \"%s\", got \"%s\": %s", phrase, ndm_status_text(status),
                   ndm_last_error());
}

static const char *overlap_comes_first(void)
{
    dsts[0] = tangle(0);
    dsts[1] = dsts[2] = byte_at(2);
    const char *found = expect_refusal(2, NDM_ERR_UNSUPPORTED, "dsts[0] of shape");
    return found ? found : expect_refusal(3, NDM_ERR_OVERLAP, "dsts[1] and dsts[2] share");
}

/* The budget is that of 8 searches. Processor time does not depend on the machine's load. */
static const char *many_searches_cost_no_more_than_a_few(void)
{
    const int counts[] = {10, MAX_PAIRS};
    clock_t cost[2];
    for (int k = 0; k < MAX_PAIRS; k++)
        dsts[k] = tangle(k);
    for (int k = 0; k < 2; k++) {
        clock_t start = clock();
        const char *found = expect_refusal(counts[k], NDM_ERR_UNSUPPORTED, "dsts[0] of shape");
        if (found)
            return found;
        cost[k] = clock() - start;
    }
    return cost[1] <= 4 * cost[0] ? NULL : problem("%ld ticks against %ld", cost[1], cost[0]);
}

/* With padding, and so many short axes that a search has the most ways to go. */
static ndm_view draw_array(rng *r)
{
    ndm_view array = byte_at(UINT64_C(1) << 62);
    int most_rank = (int)rng_between(r, 1, 56), longest = (int)rng_between(r, 2, 5);
    bool padded = rng_one_in(r, 3);
    array.dtype = rng_one_in(r, 2) ? NDM_U8 : NDM_F64;
    for (int64_t stride = 1; array.rank < most_rank && stride < INT64_C(1) << 55; array.rank++) {
        array.strides[array.rank] = rng_one_in(r, 4) ? -stride : stride;
        array.shape[array.rank] = rng_between(r, 2, longest);
        stride = stride * array.shape[array.rank] + (padded && rng_one_in(r, 2));
    }
    return array;
}

/* Cuts two boxes out of an array, and says whether they meet. */
static bool draw_boxes(rng *r, ndm_view boxes[2])
{
    bool meet = true;
    boxes[0] = boxes[1] = draw_array(r);
    for (int axis = 0, rank = boxes->rank; axis < rank; axis++) {
        int64_t extent = boxes->shape[axis], start[2], stop[2];
        if (!rng_one_in(r, 1 + rank / 4))
            continue;
        for (int k = 0; k < 2; k++) {
            start[k] = rng_between(r, 0, extent - 1);
            stop[k] = rng_between(r, start[k] + 1, extent);
            ndm_view_slice(&boxes[k], &boxes[k], axis, start[k], stop[k], 1);
        }
        meet &= start[0] < stop[1] && start[1] < stop[0];
    }
    return meet;
}

static const char *boxes_need_no_budget(void)
{
    ndmi_inquiry spent = {0};
    ndmi_operand a, b;
    ndm_view boxes[2] = {tangle(0)};
    ndmi_check_view("the tangle", boxes, &a);
    for (int before = -1; spent.spent != before; ndmi_check_distinct(&spent, &a))
        before = spent.spent;
    spent.undecided = false;
    rng r = rng_stream(1, 0);
    for (int round = 0; round < 20000; round++) {
        bool meet = draw_boxes(&r, boxes);
        if (ndmi_check_view("a", &boxes[0], &a) || ndmi_check_view("b", &boxes[1], &b) ||
            ndmi_check_apart(&spent, &a, &b) != (meet ? NDM_ERR_OVERLAP : NDM_OK) ||
            spent.undecided)
            return problem("round %d was misjudged. The last error: %s", round, ndm_last_error());
    }
    return NULL;
}

int main(void)
{
    if ((ctx = tap_open("cpu", "a batch's searches share a budget"))) {
        tap_report("cpu", "an overlap comes ahead of a search that gave up", overlap_comes_first());
        tap_report("cpu", "many hopeless searches cost no more than a few",
                   many_searches_cost_no_more_than_a_few());
        tap_report("cpu", "boxes of one array are judged with the budget spent",
                   boxes_need_no_budget());
    }
    ndm_close(ctx);
    return tap_finish();
}
