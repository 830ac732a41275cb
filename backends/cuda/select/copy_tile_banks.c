/* Shared memory serves one word from each of its 32 banks in a turn. Strides that are multiples of
 * a power of two send a warp's reads to few banks, and over several axes no rule tells when. So the
 * turns of one warp are counted, for each padding and each shape that the warp could take. */
#include "backends/cuda/select/copy_tile.h"

enum { BANKS = 32, PADDINGS = 4, SHORTEST_PASS = 4 /* vectors: at least a sector */ };

static int64_t shared_offset(const ndmi_tile_axes *axes, int32_t number)
{
    int64_t offset = axes->shared_origin;
    for (int k = 0; k < axes->rank && number > 0; k++) {
        int32_t extent = (int32_t)axes->axis[k].extent.value, coordinate = number % extent;
        offset += coordinate * axes->axis[k].shared_stride +
                  (coordinate >> axes->axis[k].skew_shift) * NDMI_TILE_CHUNK;
        number /= extent;
    }
    return offset;
}

/* For each 256 bytes read and written, if a warp takes `pass` vectors from each of its rows. */
static int64_t turns(const ndmi_tile_params *params, int32_t pass)
{
    int src_width = ndmi_width(params->cast.from), dst_width = ndmi_width(params->cast.to);
    int64_t words[NDMI_WARP], unit = ndmi_max(src_width, 4), readers[BANKS] = {0}, most = 0;
    for (int32_t thread = 0; thread < NDMI_WARP; thread++) {
        int32_t rows = thread / pass, vector = rows / params->dst_rows.count * pass + thread % pass;
        int seen = 0;
        words[thread] = (shared_offset(&params->dst_rows, rows % params->dst_rows.count) +
                         shared_offset(&params->columns, vector * NDMI_TILE_VECTOR(dst_width))) /
                        unit;
        while (words[seen] != words[thread])
            seen++;
        if (seen == thread)
            most = ndmi_max(most, ++readers[words[thread] * unit / 4 % BANKS]);
    }
    return most * 256 / ((int64_t)NDMI_WARP * (src_width + dst_width));
}

static void set_pass(ndmi_tile_params *params, int32_t pass)
{
    params->passes = (int32_t)ndmi_ceil_div(params->vectors_per_pass.value, pass);
    params->vectors_per_pass = ndmi_divisor_of(pass);
}

void ndmi_avoid_bank_conflicts(ndmi_tile_params *params, ndmi_tiling *tiling)
{
    int32_t vectors = (int32_t)params->vectors_per_pass.value, best_pass = vectors;
    int dst_width = ndmi_width(params->cast.to),
        per_sector = NDMI_SECTOR / (NDMI_TILE_VECTOR(dst_width) * dst_width);
    int best_padding = 0, paddings = params->grid.count >= MIN_PADDED_TILES ? PADDINGS : 1;
    int64_t fewest = vectors ? turns(params, vectors) : 0;
    if (fewest <= ENOUGH_BANK_TURNS)
        return;
    for (int32_t longest = NDMI_WARP; longest >= SHORTEST_PASS && fewest > ENOUGH_BANK_TURNS;
         longest /= 2) {
        if (longest < 2 * per_sector && fewest <= 3 * (int64_t)ENOUGH_BANK_TURNS)
            break; /* stores of single sectors are slow in their own way */
        int32_t pass =
            longest == NDMI_WARP
                ? vectors
                : (int32_t)ndmi_round_up(ndmi_ceil_div(vectors, ndmi_ceil_div(vectors, longest)),
                                         per_sector);
        for (int padding = 0; padding < paddings && fewest > ENOUGH_BANK_TURNS; padding++) {
            tiling->padding = padding * NDMI_TILE_CHUNK;
            if (!ndmi_lay_out_tile(params, tiling) || params->shared_bytes > NDMI_SHARED_LIMIT)
                break;
            int64_t cost = turns(params, pass);
            if (cost < fewest) {
                fewest = cost;
                best_pass = pass;
                best_padding = tiling->padding;
            }
        }
    }
    tiling->padding = best_padding;
    ndmi_lay_out_tile(params, tiling);
    if (best_pass != vectors)
        set_pass(params, best_pass);
}
