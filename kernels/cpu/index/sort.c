/* One pass of a stable radix sort of updates by destination row.
 *
 *     to[place[digit(key[e])]++] = from[e]        as in 65536 updates, 11 bits at a time */
#include "kernels/cpu/index/index.h"
#include "src/core/arith.h"

#include <string.h>

static int64_t part_start(const ndmi_sort_params *params, int64_t part)
{
    return ndmi_min(part * ndmi_ceil_div(params->count, params->parts), params->count);
}

static int64_t digit_of(const ndmi_sort_params *params, int64_t k)
{
    return (params->from[k].key >> params->shift) & ((1 << params->bits) - 1);
}

void ndmi_cpu_count_digits(void *params, ndmi_share share)
{
    const ndmi_sort_params sort = *(ndmi_sort_params *)params;
    for (int64_t part = share.begin; part < share.end; part++) {
        memset(sort.places[part], 0, sizeof(int64_t) << sort.bits);
        for (int64_t k = part_start(&sort, part), stop = part_start(&sort, part + 1); k < stop; k++)
            sort.places[part][digit_of(&sort, k)]++;
    }
}

void ndmi_cpu_place_digits(ndmi_sort_params *params)
{
    int64_t place = 0;
    for (int digit = 0; digit < 1 << params->bits; digit++) {
        for (int64_t part = 0; part < params->parts; part++) {
            int64_t count = params->places[part][digit];
            params->places[part][digit] = place;
            place += count;
        }
    }
}

void ndmi_cpu_move_digits(void *params, ndmi_share share)
{
    const ndmi_sort_params sort = *(ndmi_sort_params *)params;
    for (int64_t part = share.begin; part < share.end; part++)
        for (int64_t k = part_start(&sort, part), stop = part_start(&sort, part + 1); k < stop; k++)
            sort.to[sort.places[part][digit_of(&sort, k)]++] = sort.from[k];
}
