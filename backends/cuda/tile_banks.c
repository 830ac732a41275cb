/* Shared memory serves one word from each of its 32 banks in a turn. Strides that are multiples of
 * a power of two send a warp's reads to few banks, and over several axes no rule tells when. So the
 * turns of one warp are counted, for each padding and each shape that the warp could take. */
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"

enum {
    BANKS = 32,
    PADDINGS = 4,
    MANY_TILES = 2048, /* a smaller copy is over before the paddings have been tried */
    SHORTEST_PASS = 4, /* vectors: at least a 32-byte sector */
    /* Memory takes some 20 turns over each 256 bytes, which must also cover tables and copies. */
    ENOUGH_TURNS = 8
};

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
static int64_t turns(const ndmi_tile_job *job, int32_t pass)
{
    int src_width = ndmi_width(job->cast.from), dst_width = ndmi_width(job->cast.to);
    int64_t words[WARP], unit = ndmi_max(src_width, 4), readers[BANKS] = {0}, most = 0;
    for (int32_t thread = 0; thread < WARP; thread++) {
        int32_t rows = thread / pass, vector = rows / job->dst_rows.count * pass + thread % pass;
        int seen = 0;
        words[thread] = (shared_offset(&job->dst_rows, rows % job->dst_rows.count) +
                         shared_offset(&job->columns, vector * NDMI_TILE_VECTOR(dst_width))) /
                        unit;
        while (words[seen] != words[thread])
            seen++;
        if (seen == thread)
            most = ndmi_max(most, ++readers[words[thread] * unit / 4 % BANKS]);
    }
    return most * 256 / ((int64_t)WARP * (src_width + dst_width));
}

static void set_pass(ndmi_tile_job *job, int32_t pass)
{
    job->passes = (int32_t)ndmi_ceil_div(job->vectors_per_pass.value, pass);
    job->vectors_per_pass = ndmi_divisor_of(pass);
}

void ndmi_avoid_bank_conflicts(ndmi_tile_job *job, ndmi_tiling *tiling)
{
    int32_t vectors = (int32_t)job->vectors_per_pass.value, best_pass = vectors;
    int dst_width = ndmi_width(job->cast.to),
        per_sector = NDMI_SECTOR / (NDMI_TILE_VECTOR(dst_width) * dst_width);
    int best_padding = 0, paddings = job->grid.count >= MANY_TILES ? PADDINGS : 1;
    int64_t fewest = vectors ? turns(job, vectors) : 0;
    if (fewest <= ENOUGH_TURNS)
        return;
    for (int32_t longest = WARP; longest >= SHORTEST_PASS && fewest > ENOUGH_TURNS; longest /= 2) {
        if (longest < 2 * per_sector && fewest <= 3 * (int64_t)ENOUGH_TURNS)
            break; /* stores of single sectors are slow in their own way */
        int32_t pass =
            longest == WARP
                ? vectors
                : (int32_t)ndmi_round_up(ndmi_ceil_div(vectors, ndmi_ceil_div(vectors, longest)),
                                         per_sector);
        for (int padding = 0; padding < paddings && fewest > ENOUGH_TURNS; padding++) {
            tiling->padding = padding * NDMI_TILE_CHUNK;
            if (!ndmi_lay_out_tile(job, tiling) || job->shared_bytes > NDMI_SHARED_LIMIT)
                break;
            int64_t cost = turns(job, pass);
            if (cost < fewest) {
                fewest = cost;
                best_pass = pass;
                best_padding = tiling->padding;
            }
        }
    }
    tiling->padding = best_padding;
    ndmi_lay_out_tile(job, tiling);
    if (best_pass != vectors)
        set_pass(job, best_pass);
}
