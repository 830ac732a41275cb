/* Assembly on an unstructured mesh, with the same bits on any number of ranks. Each node's owner
 * adds its updates in the order of the serial loop in triangles.h. The usual way, ndm_index_add and
 * then MPI_Allreduce, runs beside it, and its sums depend on the ranks.
 *
 *     mpirun -n 4 mesh [SIZE [staged | direct]] */
#include "triangles.h"

enum { STEPS = 20 };

/* ---- Arrays ---- */

/* Numbers of nodes or of triangles. */
struct list {
    int *items;
    int count;
};

static struct list list_with_room(int room)
{
    return (struct list){allocate((size_t)room, sizeof(int)), 0};
}

static ndm_view host_vector(void *data, int32_t dtype, int64_t count)
{
    ndm_view vector;
    must(ndm_view_wrap(&vector, data, dtype, 1, &count, NDM_ROW_MAJOR));
    return vector;
}

/* A copy of dense host data, in the context's memory. */
static ndm_view upload(const struct job *job, void *data, int32_t dtype, int32_t rank,
                       const int64_t *shape)
{
    ndm_view host, copy;
    must(ndm_view_wrap(&host, data, dtype, rank, shape, NDM_ROW_MAJOR));
    must(ndm_alloc(job->ctx, &copy, dtype, rank, shape));
    must(ndm_copy(job->ctx, &copy, &host, NULL));
    return copy;
}

/* ---- The triangles' own work, which is the same in both versions ---- */

/* Each array has a row for every corner of every triangle. */
struct elements {
    ndm_view targets; /* the corner's place in the rank's field */
    ndm_view sources; /* the places of its triangle's three corners */
    ndm_view weights; /* and how much it takes of each */
    ndm_view updates;
};

/* place[node] says where a node lies in the rank's field. NULL means at its global number. */
static struct elements open_elements(const struct job *job, const struct mesh *mesh,
                                     struct list triangles, const int *place)
{
    int rows = CORNERS * triangles.count;
    int *targets = allocate((size_t)rows, sizeof(int));
    int(*sources)[CORNERS] = allocate((size_t)rows, sizeof *sources);
    double(*weights)[CORNERS] = allocate((size_t)rows, sizeof *weights);
    for (int row = 0; row < rows; row++) {
        int triangle = triangles.items[row / CORNERS], i = row % CORNERS;
        for (int j = 0; j < CORNERS; j++) {
            int node = mesh->triangles[triangle].corners[j];
            sources[row][j] = place ? place[node] : node;
            weights[row][j] = weight_of(mesh, triangle, i, j);
        }
        targets[row] = sources[row][i];
    }
    const int64_t shape[] = {rows, CORNERS};
    struct elements elements = {.targets = upload(job, targets, NDM_I32, 1, shape),
                                .sources = upload(job, sources, NDM_I32, 2, shape),
                                .weights = upload(job, weights, NDM_F64, 2, shape)};
    must(ndm_alloc(job->ctx, &elements.updates, NDM_F64, 1, shape));
    free(weights);
    free(sources);
    free(targets);
    return elements;
}

static void close_elements(const struct job *job, struct elements *elements)
{
    ndm_free(job->ctx, &elements->updates);
    ndm_free(job->ctx, &elements->weights);
    ndm_free(job->ctx, &elements->sources);
    ndm_free(job->ctx, &elements->targets);
}

/* updates[row] = the sum over j of weights[row, j] * field[sources[row, j]]. A real code has a
 * kernel of its own here. */
static void compute_updates(const struct job *job, const struct elements *elements,
                            const ndm_view *field)
{
    ndm_view column;
    must(ndm_view_reshape(&column, &elements->updates, 2,
                          (int64_t[]){elements->updates.shape[0], 1}));
    ndm_move_parts terms = {
        .src_index = {&elements->sources}, .weight = &elements->weights, .reduction = NDM_SUM};
    must(ndm_move(job->ctx, &column, field, &terms, &(ndm_options){.start = NDM_CLEAR}));
}

/* ---- The halo exchange ---- */

/* The nodes that a rank sends, or those that it receives. */
struct border {
    ndm_view places; /* in the rank's field, peer after peer */
    int *offsets;    /* where each peer's begin */
    struct mailbox box;
};

/* Appends the nodes that `from` owns and `to` reads. Both ranks list them in global order, so a
 * message needs no node numbers. */
static void list_shared(struct list *places, const struct mesh *mesh, int from, int to,
                        const int *place)
{
    bool *is_read = allocate((size_t)mesh->node_count, sizeof(bool));
    for (int triangle = 0; triangle < mesh->triangle_count; triangle++)
        if (touches(mesh, triangle, to))
            for (int corner = 0; corner < CORNERS; corner++)
                is_read[mesh->triangles[triangle].corners[corner]] = true;
    for (int node = 0; node < mesh->node_count; node++)
        if (is_read[node] && mesh->nodes[node].owner == from)
            places->items[places->count++] = place[node];
    free(is_read);
}

static struct border open_border(const struct job *job, const struct mesh *mesh, const int *place,
                                 bool sends)
{
    struct border border = {.offsets = allocate((size_t)job->ranks + 1, sizeof(int))};
    /* In each triangle, a corner can be needed by the owners of the other two. */
    struct list places = list_with_room(2 * CORNERS * mesh->triangle_count);
    for (int peer = 0; peer < job->ranks; peer++) {
        if (peer != job->rank)
            list_shared(&places, mesh, sends ? job->rank : peer, sends ? peer : job->rank, place);
        border.offsets[peer + 1] = places.count;
    }
    border.places = upload(job, places.items, NDM_I32, 1, (int64_t[]){places.count});
    border.box = open_mailbox(job, places.count);
    free(places.items);
    return border;
}

static void close_border(const struct job *job, struct border *border)
{
    close_mailbox(job, &border->box);
    ndm_free(job->ctx, &border->places);
    free(border->offsets);
}

/* The sender gathers through one index, and the receiver scatters through another. */
static void exchange(const struct job *job, const ndm_view *field, const struct border *out,
                     const struct border *in)
{
    MPI_Request *receives = allocate((size_t)job->ranks, sizeof(MPI_Request));
    int awaited = 0;
    for (int peer = 0; peer < job->ranks; peer++) {
        int first = in->offsets[peer], count = in->offsets[peer + 1] - first;
        if (count > 0)
            MPI_Irecv((double *)in->box.wire.data + first, count, MPI_DOUBLE, peer, 0,
                      MPI_COMM_WORLD, &receives[awaited++]);
    }
    must(ndm_index_select(job->ctx, &out->box.packed, field, 0, &out->places, NULL));
    stage_out(job, &out->box);
    for (int peer = 0; peer < job->ranks; peer++) {
        int first = out->offsets[peer], count = out->offsets[peer + 1] - first;
        if (count > 0)
            MPI_Send((double *)out->box.wire.data + first, count, MPI_DOUBLE, peer, 0,
                     MPI_COMM_WORLD);
    }
    for (int k = 0; k < awaited; k++)
        MPI_Wait(&receives[k], MPI_STATUS_IGNORE);
    stage_in(job, &in->box);
    must(ndm_index_copy(job->ctx, field, &in->box.packed, 0, &in->places, NULL));
    free(receives);
}

/* ---- Assembly in global order ---- */

/* A rank has every triangle that touches one of its nodes, so it has all of their updates. */
struct part {
    ndm_view field; /* the rank's own nodes, and then the ghosts that its triangles read */
    ndm_view own;   /* the first of those */
    struct elements elements;
    ndm_view order, offsets; /* each own node's updates */
    struct border out, in;
};

/* Keeping the triangles in global order is all that it takes to keep the sums in that order. */
static struct list triangles_touching(const struct mesh *mesh, int rank)
{
    struct list triangles = list_with_room(mesh->triangle_count);
    for (int triangle = 0; triangle < mesh->triangle_count; triangle++)
        if (touches(mesh, triangle, rank))
            triangles.items[triangles.count++] = triangle;
    return triangles;
}

/* Makes the field, and gives each node's place in it, or -1. Ghosts wait for the first exchange. */
static int *open_field(const struct job *job, const struct mesh *mesh, struct list triangles,
                       struct part *part)
{
    int *place = allocate((size_t)mesh->node_count, sizeof(int)), count = 0;
    double *values = allocate((size_t)mesh->node_count, sizeof(double));
    for (int node = 0; node < mesh->node_count; node++) {
        place[node] = mesh->nodes[node].owner == job->rank ? count++ : -1;
        if (place[node] >= 0)
            values[place[node]] = mesh->nodes[node].initial;
    }
    int own_count = count;
    for (int k = 0; k < triangles.count; k++) {
        for (int corner = 0; corner < CORNERS; corner++) {
            int node = mesh->triangles[triangles.items[k]].corners[corner];
            if (place[node] < 0)
                place[node] = count++;
        }
    }
    part->field = upload(job, values, NDM_F64, 1, (int64_t[]){count});
    must(ndm_view_slice(&part->own, &part->field, 0, 0, own_count, 1));
    free(values);
    return place;
}

/* Sorts the updates by node, once. The sort is stable, and skips the ghosts' updates, whose places
 * lie past the own nodes. */
static void group_updates(const struct job *job, struct part *part)
{
    const ndm_view *targets = &part->elements.targets;
    must(ndm_alloc(job->ctx, &part->order, NDM_I32, 1, targets->shape));
    must(ndm_alloc(job->ctx, &part->offsets, NDM_I32, 1, (int64_t[]){part->own.shape[0] + 1}));
    must(ndm_group(job->ctx, &part->order, &part->offsets, targets,
                   &(ndm_options){.index_mode = NDM_INDEX_SKIP}));
}

static void open_part(const struct job *job, const struct mesh *mesh, struct part *part)
{
    struct list triangles = triangles_touching(mesh, job->rank);
    int *place = open_field(job, mesh, triangles, part);
    part->elements = open_elements(job, mesh, triangles, place);
    part->out = open_border(job, mesh, place, true);
    part->in = open_border(job, mesh, place, false);
    group_updates(job, part);
    free(place);
    free(triangles.items);
}

static void close_part(const struct job *job, struct part *part)
{
    ndm_free(job->ctx, &part->offsets);
    ndm_free(job->ctx, &part->order);
    close_border(job, &part->in);
    close_border(job, &part->out);
    close_elements(job, &part->elements);
    ndm_free(job->ctx, &part->field);
}

static void step_in_order(const struct job *job, const struct part *part)
{
    exchange(job, &part->field, &part->out, &part->in);
    compute_updates(job, &part->elements, &part->field);
    ndm_move_parts by_node = {
        .offsets = &part->offsets, .order = &part->order, .reduction = NDM_SUM};
    must(ndm_move(job->ctx, &part->own, &part->elements.updates, &by_node,
                  &(ndm_options){.start = NDM_CLEAR}));
}

/* Gives rank 0 every node's value, by global number. */
static void gather(const struct job *job, const struct mesh *mesh, const ndm_view *own,
                   double *whole)
{
    int *counts = allocate((size_t)job->ranks, sizeof(int));
    int *next = allocate((size_t)job->ranks, sizeof(int));
    for (int node = 0; node < mesh->node_count; node++)
        counts[mesh->nodes[node].owner]++;
    for (int rank = 1; rank < job->ranks; rank++)
        next[rank] = next[rank - 1] + counts[rank - 1];

    double *mine = allocate((size_t)mesh->node_count, sizeof(double));
    double *by_rank = allocate((size_t)mesh->node_count, sizeof(double));
    ndm_view host = host_vector(mine, NDM_F64, own->shape[0]);
    must(ndm_copy(job->ctx, &host, own, NULL));
    MPI_Gatherv(mine, counts[job->rank], MPI_DOUBLE, by_rank, counts, next, MPI_DOUBLE, 0,
                MPI_COMM_WORLD);
    for (int node = 0; node < mesh->node_count; node++)
        whole[node] = by_rank[next[mesh->nodes[node].owner]++];
    free(by_rank);
    free(mine);
    free(next);
    free(counts);
}

/* Each version leaves its result in rank 0's `whole`, and returns the time of its best step. */
static double run_in_order(const struct job *job, const struct mesh *mesh, const ndm_view *whole)
{
    struct part part;
    double best = 0;
    open_part(job, mesh, &part);
    for (int step = 0; step < STEPS; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        step_in_order(job, &part);
        MPI_Barrier(MPI_COMM_WORLD);
        keep_best(&best, start);
    }
    gather(job, mesh, &part.own, whole->data);
    close_part(job, &part);
    return best;
}

/* ---- Assembly with MPI_Allreduce ---- */

/* Each rank sums the updates of its share of the triangles, and MPI adds up those partial sums. */
static void step_with_allreduce(const struct job *job, const struct elements *elements,
                                const struct mailbox *field)
{
    ndm_view zero = host_vector(&(double){0}, NDM_F64, 1);
    compute_updates(job, elements, &field->packed);
    must(ndm_fill(job->ctx, &field->packed, &zero, NULL));
    must(ndm_index_add(job->ctx, &field->packed, &elements->updates, 0, &elements->targets, NULL));
    stage_out(job, field);
    MPI_Allreduce(MPI_IN_PLACE, field->wire.data, (int)field->wire.shape[0], MPI_DOUBLE, MPI_SUM,
                  MPI_COMM_WORLD);
    stage_in(job, field);
}

/* Every rank holds the whole field, and a triangle belongs to the owner of its first corner. */
static double run_with_allreduce(const struct job *job, const struct mesh *mesh,
                                 const ndm_view *whole)
{
    struct list triangles = list_with_room(mesh->triangle_count);
    for (int triangle = 0; triangle < mesh->triangle_count; triangle++)
        if (owner_of_corner(mesh, triangle, 0) == job->rank)
            triangles.items[triangles.count++] = triangle;
    struct elements elements = open_elements(job, mesh, triangles, NULL);
    struct mailbox field = open_mailbox(job, mesh->node_count);
    double best = 0;

    must(ndm_copy(job->ctx, &field.packed, whole, NULL));
    for (int step = 0; step < STEPS; step++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        step_with_allreduce(job, &elements, &field);
        MPI_Barrier(MPI_COMM_WORLD);
        keep_best(&best, start);
    }
    must(ndm_copy(job->ctx, whole, &field.packed, NULL));

    close_mailbox(job, &field);
    close_elements(job, &elements);
    free(triangles.items);
    return best;
}

/* ---- Checking ---- */

static ndm_view initial_field(const struct mesh *mesh)
{
    double *values = allocate((size_t)mesh->node_count, sizeof(double));
    for (int node = 0; node < mesh->node_count; node++)
        values[node] = mesh->nodes[node].initial;
    return host_vector(values, NDM_F64, mesh->node_count);
}

static void print_digest(const struct job *job, const char *version, const ndm_view *field)
{
    uint64_t digest = 0;
    must(ndm_digest(job->ctx, &digest, field, NULL));
    printf("%-12s digest %016" PRIx64, version, digest);
}

/* Returns how many sums differ from the serial loop's. */
static int64_t report(const struct job *job, const char *version, const ndm_view *field,
                      const ndm_view *serial, double seconds)
{
    ndm_difference difference;
    must(ndm_compare(job->ctx, &difference, field, serial, NULL));
    print_digest(job, version, field);
    printf(", %" PRId64 " sums differ, best step %.1f us\n", difference.count, seconds * 1e6);
    return difference.count;
}

int main(int argc, char **argv)
{
    struct job job = start_job(argc, argv);
    struct mesh mesh = make_mesh((int)job.size, job.ranks);
    ndm_view serial = initial_field(&mesh), ordered = initial_field(&mesh),
             reduced = initial_field(&mesh);

    double ordered_time = run_in_order(&job, &mesh, &ordered);
    double reduced_time = run_with_allreduce(&job, &mesh, &reduced);

    int64_t wrong = 0;
    if (job.rank == 0) {
        printf("mesh: %d nodes, %d triangles, %d steps\n", mesh.node_count, mesh.triangle_count,
               STEPS);
        for (int step = 0; step < STEPS; step++)
            step_serially(&mesh, serial.data);
        print_digest(&job, "serial loop:", &serial);
        printf("\n");
        wrong = report(&job, "in order:", &ordered, &serial, ordered_time);
        report(&job, "allreduce:", &reduced, &serial, reduced_time);
    }

    free(reduced.data);
    free(ordered.data);
    free(serial.data);
    free_mesh(&mesh);
    end_job(&job);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
