/* The two transposes of a distributed 3-D FFT, from z pencils to y pencils to x pencils. In a
 * pencil one axis is whole and contiguous, and the other two are split unevenly over a 2-D grid of
 * ranks. ndm_copy_batch packs, MPI_Alltoallv carries, and ndm_copy_batch unpacks and permutes.
 *
 *     mpirun -n 4 pencil [SIZE [staged | direct]] */
#include "grid.h"

enum { X, Y, Z };

struct pencil {
    int whole; /* the axis that is not split */
    struct span own[AXES];
    ndm_view memory; /* dense, with the whole axis last */
    ndm_view xyz;    /* the same elements, with the axes in the grid's order */
};

/* A pencil cut along its whole axis into a piece for each peer, and the messages that hold them. */
struct pieces {
    ndm_view *regions, *messages;
    int *counts, *offsets;
    struct mailbox box;
};

/* Axes lie in memory in cyclic order, ending with the whole one. */
static int grid_axis(int whole, int memory_axis) { return (whole + 1 + memory_axis) % AXES; }

/* splitters[axis] has the ranks that share that axis out; for the whole axis, MPI_COMM_SELF. */
static struct pencil open_pencil(const struct job *job, int whole, const MPI_Comm splitters[AXES])
{
    struct pencil pencil = {.whole = whole};
    int64_t shape[AXES];
    int32_t memory_axes[AXES];
    for (int k = 0; k < AXES; k++) {
        int axis = grid_axis(whole, k), part = 0, parts = 1;
        MPI_Comm_rank(splitters[axis], &part);
        MPI_Comm_size(splitters[axis], &parts);
        if (grid_extent(job, axis) < parts)
            die("The grid is too small for so many ranks");
        pencil.own[axis] = share_of(grid_extent(job, axis), part, parts);
        shape[k] = pencil.own[axis].extent;
        memory_axes[axis] = k;
    }
    must(ndm_alloc(job->ctx, &pencil.memory, NDM_F64, AXES, shape));
    must(ndm_view_permute(&pencil.xyz, &pencil.memory, memory_axes));
    return pencil;
}

static struct pieces cut(const struct job *job, const struct pencil *pencil, int peers)
{
    struct pieces pieces = {.regions = allocate((size_t)peers, sizeof(ndm_view)),
                            .messages = allocate((size_t)peers, sizeof(ndm_view)),
                            .counts = allocate((size_t)peers, sizeof(int)),
                            .offsets = allocate((size_t)peers, sizeof(int)),
                            .box = open_mailbox(job, ndm_view_count(&pencil->xyz))};
    for (int peer = 0, offset = 0; peer < peers; peer++) {
        struct span span = share_of(grid_extent(job, pencil->whole), peer, peers);
        ndm_view *region = &pieces.regions[peer];
        must(ndm_view_slice(region, &pencil->xyz, pencil->whole, span.start,
                            span.start + span.extent, 1));
        pieces.messages[peer] = message_for(&pieces.box, offset, region);
        pieces.offsets[peer] = offset;
        pieces.counts[peer] = (int)ndm_view_count(region);
        offset += pieces.counts[peer];
    }
    return pieces;
}

static void discard(const struct job *job, struct pieces *pieces)
{
    close_mailbox(job, &pieces->box);
    free(pieces->offsets);
    free(pieces->counts);
    free(pieces->messages);
    free(pieces->regions);
}

/* Messages are in xyz order, so neither side needs to know how the other lays its pencil out. */
static void transpose(const struct job *job, const struct pencil *to, const struct pencil *from,
                      MPI_Comm team)
{
    int peers = 1;
    MPI_Comm_size(team, &peers);
    struct pieces out = cut(job, from, peers), in = cut(job, to, peers);

    must(ndm_copy_batch(job->ctx, (size_t)peers, out.messages, out.regions, NULL));
    stage_out(job, &out.box);
    MPI_Alltoallv(out.box.wire.data, out.counts, out.offsets, MPI_DOUBLE, in.box.wire.data,
                  in.counts, in.offsets, MPI_DOUBLE, team);
    stage_in(job, &in.box);
    must(ndm_copy_batch(job->ctx, (size_t)peers, in.regions, in.messages, NULL));

    discard(job, &in);
    discard(job, &out);
}

/* ---- Checking ---- */

/* The number of the grid's cell at an offset into the pencil's memory. */
static int64_t cell_at(const struct job *job, const struct pencil *pencil, int64_t offset)
{
    int64_t place[AXES];
    for (int k = AXES - 1; k >= 0; k--) {
        int axis = grid_axis(pencil->whole, k);
        place[axis] = pencil->own[axis].start + offset % pencil->own[axis].extent;
        offset /= pencil->own[axis].extent;
    }
    return cell_number(job, place);
}

static void number_cells(const struct job *job, const struct pencil *pencil)
{
    ndm_view host;
    must(ndm_alloc_pinned(job->ctx, &host, NDM_F64, AXES, pencil->memory.shape));
    double *values = host.data;
    for (int64_t k = 0, count = ndm_view_count(&host); k < count; k++)
        values[k] = (double)cell_at(job, pencil, k);
    must(ndm_copy(job->ctx, &pencil->memory, &host, NULL));
    ndm_free_pinned(job->ctx, &host);
}

/* Counts the cells that do not hold their number. */
static uint64_t check(const struct job *job, const struct pencil *pencil, uint64_t *checksum)
{
    ndm_view host;
    must(ndm_alloc_pinned(job->ctx, &host, NDM_F64, AXES, pencil->memory.shape));
    must(ndm_copy(job->ctx, &host, &pencil->memory, NULL));
    const double *values = host.data;
    uint64_t wrong = 0;
    for (int64_t k = 0, count = ndm_view_count(&host); k < count; k++) {
        int64_t cell = cell_at(job, pencil, k);
        *checksum += checksum_term(cell, values[k]);
        wrong += values[k] != (double)cell;
    }
    ndm_free_pinned(job->ctx, &host);
    return wrong;
}

int main(int argc, char **argv)
{
    struct job job = start_grid_job(argc, argv);
    int parts[2] = {0};
    MPI_Comm row, column;
    MPI_Dims_create(job.ranks, 2, parts);
    MPI_Comm_split(MPI_COMM_WORLD, job.rank / parts[1], job.rank, &row);
    MPI_Comm_split(MPI_COMM_WORLD, job.rank % parts[1], job.rank, &column);
    struct pencil z = open_pencil(&job, Z, (MPI_Comm[]){column, row, MPI_COMM_SELF});
    struct pencil y = open_pencil(&job, Y, (MPI_Comm[]){column, MPI_COMM_SELF, row});
    struct pencil x = open_pencil(&job, X, (MPI_Comm[]){MPI_COMM_SELF, column, row});

    number_cells(&job, &z);
    transpose(&job, &y, &z, row);
    transpose(&job, &x, &y, column);
    uint64_t checksum = 0, wrong = check(&job, &y, &checksum);
    wrong += check(&job, &x, &checksum);

    ndm_free(job.ctx, &x.memory);
    ndm_free(job.ctx, &y.memory);
    ndm_free(job.ctx, &z.memory);
    MPI_Comm_free(&column);
    MPI_Comm_free(&row);
    return finish_grid_job(&job, checksum, wrong);
}
