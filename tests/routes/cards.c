/* Chooses routes for cards of six generations, and checks that each launch would fit. Reports in
 * TAP. */
#include "tests/routes/plans.h"

enum { PLANS = 6000 };

static const struct {
    const char *name;
    ndmi_device device;
} cards[] = {{"T4", {40, 64 << 10, 4 << 20, INT64_C(16) << 30}},
             {"A100", {108, 163 << 10, 40 << 20, INT64_C(40) << 30}},
             {"L4", {58, 99 << 10, 48 << 20, INT64_C(24) << 30}},
             {"H100", {132, 227 << 10, 50 << 20, INT64_C(80) << 30}},
             {"B200", {148, 227 << 10, 126 << 20, INT64_C(180) << 30}},
             {"RTX 5090", {170, 99 << 10, 96 << 20, INT64_C(32) << 30}}};

#define IS_OPTIONAL(constant, name, launcher, optional) optional,
static const bool is_optional[] = {NDMI_CUDA_KERNEL_LIST(IS_OPTIONAL)};

static const ndmi_fault_log no_log;

/* What a kernel's launch bounds allow. */
static int32_t max_threads(int kernel)
{
    if (kernel == NDMI_CUDA_HISTOGRAM)
        return 1024;
    return kernel == NDMI_CUDA_SCATTER_SHARED ? NDMI_SCATTER_SHARED_THREADS : NDMI_THREADS;
}

/* Returns the route's kernels, as bits. */
static uint64_t check_launches(const ndmi_route *route, const ndmi_device *device)
{
    uint64_t kernels = 0;
    REQUIRE(route->count > 0 && route->count <= NDMI_MAX_LAUNCHES);
    for (const ndmi_launch *launch = route->launch; launch < route->launch + route->count;
         launch++) {
        REQUIRE(launch->blocks > 0 && launch->blocks <= INT32_MAX);
        REQUIRE(launch->threads > 0 && launch->threads <= max_threads(launch->kernel));
        REQUIRE(launch->shared_bytes >= 0 && launch->shared_bytes <= device->shared_bytes);
        kernels |= UINT64_C(1) << launch->kernel;
    }
    REQUIRE((kernels & device->kernels_off) == 0);
    return kernels;
}

static uint64_t check_copy(rng *r, const ndmi_device *device, ndmi_tile_memo *memo)
{
    static const char value[NDMI_MAX_WIDTH];
    static const ndmi_window window;
    ndmi_copy_plan plan;
    ndmi_route route;
    draw_copy(r, &plan, 1, 31);
    ndmi_start_route(&route);
    if (rng_one_in(r, 8)) {
        plan.host_value = true;
        plan.src = value;
        plan.cast.from = plan.cast.to;
    } else if (rng_one_in(r, 8)) {
        plan.window = &window;
    } else if (rng_one_in(r, 8) && ndmi_add_to_batch(&route, &plan, device)) {
        return check_launches(&route, device);
    }
    REQUIRE(ndmi_select_copy(&route, &plan, device, &no_log, memo) == NDM_OK);
    return check_launches(&route, device);
}

static uint64_t check_indexing(rng *r, const ndmi_device *device)
{
    ndmi_index_plan plan;
    ndmi_layout entries, row;
    ndmi_route route;
    draw_indexing(r, &plan, rng_below(r, NDMI_REDUCE + 1), 1, 30);
    plan.any_order = rng_one_in(r, 3) || (plan.reduction && ndmi_is_integer(plan.cast.to));
    plan.index[NDMI_DST].rule.mode = plan.index[NDMI_SRC].rule.mode = rng_below(r, 4);
    REQUIRE(ndmi_select_index(&route, &plan, device, &no_log) == NDM_OK);
    uint64_t kernels = check_launches(&route, device);
    int64_t bytes = route.scratch_bytes;

    /* Scratch follows the entries, with room for a reduction to pack its source. Its address
     * changes no choice. */
    ndmi_split_rows(&entries, &row, &plan.loop);
    REQUIRE(bytes <= (ndmi_scatters(&plan)
                          ? (48 - (plan.reduction ? NDMI_STRIP_BYTES_PER_ENTRY : 0)) *
                                    ndmi_layout_count(&entries) +
                                2048
                          : 0));
    REQUIRE(route.zeroed_bytes + route.narrow_sum_bytes <= bytes);
    plan.scratch = plan.dst - (uintptr_t)plan.dst % 256;
    REQUIRE(ndmi_select_index(&route, &plan, device, &no_log) == NDM_OK);
    REQUIRE(check_launches(&route, device) == kernels && route.scratch_bytes == bytes);
    return kernels;
}

/* A third of the plans have some optional kernels off. */
static void check_card(ndmi_device device)
{
    ndmi_tile_memo *memo = ndmi_new_tile_memo();
    uint64_t reached = 0;
    REQUIRE(memo);
    for (plan_number = 0; plan_number < PLANS; plan_number++) {
        rng r = rng_stream(2, (uint64_t)plan_number);
        device.kernels_off = 0;
        for (int k = 0; k < NDMI_LENGTH(is_optional) && plan_number % 3 == 0; k++)
            device.kernels_off |= (uint64_t)(is_optional[k] && rng_one_in(&r, 3)) << k;
        reached |= check_copy(&r, &device, memo) | check_indexing(&r, &device);
    }
    REQUIRE(reached == (UINT64_C(1) << NDMI_CUDA_TRANSFER) - 1);
    free(memo);
}

int main(void)
{
    for (int k = 0; k < NDMI_LENGTH(cards); k++) {
        printf("# %s\n", cards[k].name);
        check_card(cards[k].device);
    }
    printf("ok 1 - on %d cards, routes reach every kernel and fit\n1..1\n", NDMI_LENGTH(cards));
    return 0;
}
