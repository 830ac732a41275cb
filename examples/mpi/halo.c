/* A halo exchange on a periodic 3-D grid. One ndm_copy_batch packs a rank's 6 faces, 12 edges and
 * 8 corners, MPI carries them, and another unpacks them into the neighbours' ghost cells.
 *
 *     mpirun -n 4 halo [SIZE [staged | direct]] */
#include "grid.h"

/* Of the 27 steps in {-1, 0, 1}^3, all but (0, 0, 0) lead to a neighbour. */
enum { DEPTH = 2, SIDES = 26, TIMED_RUNS = 20 };

struct block {
    MPI_Comm cart;
    int coords[AXES];
    struct span own[AXES];
    ndm_view field; /* the rank's own cells, inside DEPTH layers of ghosts */
    ndm_view host;  /* a copy, to set up and to check */
};

struct halo {
    ndm_view borders[SIDES], outgoing[SIDES], incoming[SIDES], ghosts[SIDES];
    int neighbours[SIDES], offsets[SIDES + 1];
    struct mailbox outbox, inbox;
};

static int step_towards(int side, int axis)
{
    static const int weights[AXES] = {9, 3, 1};
    return (side < SIDES / 2 ? side : side + 1) / weights[axis] % 3 - 1;
}

static int opposite(int side) { return SIDES - 1 - side; }

static void open_block(const struct job *job, struct block *block)
{
    int parts[AXES] = {0};
    int64_t shape[AXES];
    MPI_Dims_create(job->ranks, AXES, parts);
    MPI_Cart_create(MPI_COMM_WORLD, AXES, parts, (int[]){1, 1, 1}, 0, &block->cart);
    MPI_Cart_coords(block->cart, job->rank, AXES, block->coords);
    for (int axis = 0; axis < AXES; axis++) {
        block->own[axis] = share_of(grid_extent(job, axis), block->coords[axis], parts[axis]);
        if (block->own[axis].extent < DEPTH)
            die("The grid is too small for so many ranks");
        shape[axis] = DEPTH + block->own[axis].extent + DEPTH;
    }
    must(ndm_alloc(job->ctx, &block->field, NDM_F64, AXES, shape));
    must(ndm_alloc_pinned(job->ctx, &block->host, NDM_F64, AXES, shape));
}

static void close_block(const struct job *job, struct block *block)
{
    ndm_free_pinned(job->ctx, &block->host);
    ndm_free(job->ctx, &block->field);
    MPI_Comm_free(&block->cart);
}

/* Along one axis, the rank's own cells that the neighbour on a side needs. */
static struct span border_span(const struct block *block, int side, int axis)
{
    int64_t own = block->own[axis].extent;
    int step = step_towards(side, axis);
    return (struct span){step > 0 ? own : DEPTH, step ? DEPTH : own};
}

/* The border on a side, or the box `outwards` cells beyond it. */
static ndm_view region(const struct block *block, int side, int64_t outwards)
{
    ndm_view box = block->field;
    for (int axis = 0; axis < AXES; axis++) {
        struct span span = border_span(block, side, axis);
        int64_t start = span.start + outwards * step_towards(side, axis);
        must(ndm_view_slice(&box, &box, axis, start, start + span.extent, 1));
    }
    return box;
}

static int neighbour(const struct block *block, int side)
{
    int coords[AXES], rank = 0;
    for (int axis = 0; axis < AXES; axis++)
        coords[axis] = block->coords[axis] + step_towards(side, axis);
    MPI_Cart_rank(block->cart, coords, &rank);
    return rank;
}

/* Views are made once, and serve every exchange. */
static void open_halo(const struct job *job, const struct block *block, struct halo *halo)
{
    halo->offsets[0] = 0;
    for (int side = 0; side < SIDES; side++) {
        halo->neighbours[side] = neighbour(block, side);
        halo->borders[side] = region(block, side, 0);
        halo->ghosts[side] = region(block, side, DEPTH);
        halo->offsets[side + 1] = halo->offsets[side] + (int)ndm_view_count(&halo->borders[side]);
    }
    halo->outbox = open_mailbox(job, halo->offsets[SIDES]);
    halo->inbox = open_mailbox(job, halo->offsets[SIDES]);
    for (int side = 0; side < SIDES; side++) {
        halo->outgoing[side] =
            message_for(&halo->outbox, halo->offsets[side], &halo->borders[side]);
        halo->incoming[side] = message_for(&halo->inbox, halo->offsets[side], &halo->ghosts[side]);
    }
}

static void pack(const struct job *job, const struct halo *halo)
{
    must(ndm_copy_batch(job->ctx, SIDES, halo->outgoing, halo->borders, NULL));
}

/* One rank may be the neighbour on several sides, so a message is tagged with the sender's side. */
static void exchange(const struct job *job, const struct halo *halo, MPI_Comm cart)
{
    MPI_Request receives[SIDES];
    MPI_Status statuses[SIDES];
    double *in = halo->inbox.wire.data, *out = halo->outbox.wire.data;
    const int *offsets = halo->offsets;
    for (int side = 0; side < SIDES; side++)
        MPI_Irecv(in + offsets[side], offsets[side + 1] - offsets[side], MPI_DOUBLE,
                  halo->neighbours[side], opposite(side), cart, &receives[side]);
    pack(job, halo);
    stage_out(job, &halo->outbox);
    for (int side = 0; side < SIDES; side++)
        MPI_Send(out + offsets[side], offsets[side + 1] - offsets[side], MPI_DOUBLE,
                 halo->neighbours[side], side, cart);
    MPI_Waitall(SIDES, receives, statuses);
    stage_in(job, &halo->inbox);
    must(ndm_copy_batch(job->ctx, SIDES, halo->ghosts, halo->incoming, NULL));
}

/* ---- Checking ---- */

/* Gives the number of the grid's cell at an offset into the block, and whether the rank owns it. */
static bool locate(const struct job *job, const struct block *block, int64_t offset, int64_t *cell)
{
    int64_t place[AXES];
    bool owned = true;
    for (int axis = 0; axis < AXES; axis++) {
        int64_t local = offset / block->host.strides[axis] % block->host.shape[axis] - DEPTH;
        owned = owned && local >= 0 && local < block->own[axis].extent;
        place[axis] = block->own[axis].start + local;
    }
    *cell = cell_number(job, place);
    return owned;
}

static void number_own_cells(const struct job *job, const struct block *block)
{
    double *values = block->host.data;
    for (int64_t k = 0, cell, count = ndm_view_count(&block->host); k < count; k++)
        values[k] = locate(job, block, k, &cell) ? (double)cell : -1;
    must(ndm_copy(job->ctx, &block->field, &block->host, NULL));
}

/* A stencil that reads every ghost. Its sums are whole numbers, so they are exact. */
static double stencil(const double *centre, const int64_t *strides)
{
    double sum = *centre;
    for (int side = 0; side < SIDES; side++) {
        int64_t offset = 0;
        for (int axis = 0; axis < AXES; axis++)
            offset += strides[axis] * DEPTH * step_towards(side, axis);
        sum += (side + 2) * centre[offset];
    }
    return sum;
}

/* Counts the cells, ghosts too, that do not hold their number. */
static uint64_t check(const struct job *job, const struct block *block, uint64_t *checksum)
{
    const double *values = block->host.data;
    uint64_t wrong = 0;
    must(ndm_copy(job->ctx, &block->host, &block->field, NULL));
    for (int64_t k = 0, cell, count = ndm_view_count(&block->host); k < count; k++) {
        if (locate(job, block, k, &cell))
            *checksum += checksum_term(cell, stencil(&values[k], block->host.strides));
        wrong += values[k] != (double)cell;
    }
    return wrong;
}

/* ---- Timing ---- */

static MPI_Datatype border_type(const struct block *block, int side)
{
    int sizes[AXES], extents[AXES], starts[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        struct span span = border_span(block, side, axis);
        sizes[axis] = (int)block->host.shape[axis];
        extents[axis] = (int)span.extent;
        starts[axis] = (int)span.start;
    }
    MPI_Datatype type;
    MPI_Type_create_subarray(AXES, sizes, extents, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

/* MPI_Pack is given the host's copy, which any MPI can read. */
static void time_mpi_pack(const struct block *block, double *best)
{
    MPI_Datatype types[SIDES];
    int bytes = 0;
    for (int side = 0, more = 0; side < SIDES; side++, bytes += more) {
        types[side] = border_type(block, side);
        MPI_Pack_size(1, types[side], block->cart, &more);
    }
    void *packed = allocate((size_t)bytes, 1);
    for (int run = 0; run < TIMED_RUNS; run++) {
        double start = MPI_Wtime();
        for (int side = 0, position = 0; side < SIDES; side++)
            MPI_Pack(block->host.data, 1, types[side], packed, bytes, &position, block->cart);
        keep_best(best, start);
    }
    free(packed);
    for (int side = 0; side < SIDES; side++)
        MPI_Type_free(&types[side]);
}

static void time_batch(const struct job *job, const struct halo *halo, double *best,
                       double *best_staged)
{
    for (int run = 0; run < TIMED_RUNS; run++) {
        double start = MPI_Wtime();
        pack(job, halo);
        keep_best(best, start);
        stage_out(job, &halo->outbox);
        keep_best(best_staged, start);
    }
}

/* Only rank 0 is timed, while the others wait, since ranks may share a GPU. */
static void report_packing(const struct job *job, const struct block *block,
                           const struct halo *halo)
{
    double batch = 0, staged = 0, mpi_pack = 0;
    MPI_Barrier(block->cart);
    if (job->rank != 0)
        return;
    time_batch(job, halo, &batch, &staged);
    time_mpi_pack(block, &mpi_pack);
    printf("packing rank 0's %d regions, %zu bytes, best of %d:\n", SIDES,
           (size_t)halo->offsets[SIDES] * sizeof(double), TIMED_RUNS);
    printf("  ndm_copy_batch        %9.1f us\n", batch * 1e6);
    if (job->staged)
        printf("  the same, and staging %9.1f us\n", staged * 1e6);
    printf("  MPI_Pack on the host  %9.1f us\n", mpi_pack * 1e6);
}

int main(int argc, char **argv)
{
    struct job job = start_grid_job(argc, argv);
    struct block block;
    struct halo halo;
    open_block(&job, &block);
    open_halo(&job, &block, &halo);

    number_own_cells(&job, &block);
    exchange(&job, &halo, block.cart);
    uint64_t checksum = 0, wrong = check(&job, &block, &checksum);
    report_packing(&job, &block, &halo);

    close_mailbox(&job, &halo.inbox);
    close_mailbox(&job, &halo.outbox);
    close_block(&job, &block);
    return finish_grid_job(&job, checksum, wrong);
}
