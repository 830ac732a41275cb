/* The stable radix sort of updates by key. */
#include "backends/cpu/index.h"
#include "src/core/arith.h"

static int64_t list_bytes(int64_t updates)
{
    return ndmi_product(updates, 2 * sizeof(ndmi_sorted_update));
}

ndmi_sorted_update *ndmi_cpu_sort(const ndmi_queue *queue, ndmi_sorted_update *updates,
                                  int64_t count, int64_t largest_key)
{
    int sorters = ndmi_cpu_count_sorters(queue, count);
    ndmi_sort_params *sort = &(ndmi_sort_params){.from = updates,
                                                 .to = updates + count,
                                                 .count = count,
                                                 .parts = sorters,
                                                 .places = (void *)(updates + 2 * count)};
    int bits = ndmi_bit_length((uint64_t)largest_key);
    /* A few updates do not pay for a large table of digits. */
    sort->bits = (int)ndmi_min(NDMI_RADIX_BITS, ndmi_bit_length((uint64_t)sort->count) + 2);
    for (sort->shift = 0; sort->shift < bits; sort->shift += sort->bits) {
        ndmi_cpu_run(queue, ndmi_cpu_count_digits, sort, sort->parts, (int)sort->parts);
        ndmi_cpu_place_digits(sort);
        ndmi_cpu_run(queue, ndmi_cpu_move_digits, sort, sort->parts, (int)sort->parts);
        ndmi_sorted_update *sorted = sort->to;
        sort->to = sort->from;
        sort->from = sorted;
    }
    return sort->from;
}

int ndmi_cpu_count_sorters(const ndmi_queue *queue, int64_t updates)
{
    return ndmi_cpu_threads_for(queue, list_bytes(updates));
}

/* The list of updates twice over, and a table of digits for each thread that sorts. */
int64_t ndmi_cpu_sort_bytes(const ndmi_queue *queue, int64_t updates)
{
    int64_t tables = ndmi_cpu_most_threads_for(queue, list_bytes(updates)) *
                     (int64_t)sizeof(int64_t[NDMI_RADIX]);
    return ndmi_min(list_bytes(updates), INT64_MAX - tables) + tables;
}
