/* The problem that mesh.c solves, in plain C: an irregular mesh of triangles, its partition, and
 * the serial loop that defines the right answer. To keep the example short, every rank makes the
 * whole mesh. */
#ifndef NDMOVE_EXAMPLES_MPI_TRIANGLES_H
#define NDMOVE_EXAMPLES_MPI_TRIANGLES_H

#include "common.h"

/* Coordinates are integers, so that every compiler makes the same mesh. */
enum { CORNERS = 3, SPACING = 16, JITTER = 7 };

struct node {
    int x, y;
    int owner;  /* a rank */
    int around; /* the sum of its triangles' areas */
    double initial;
};

struct triangle {
    int corners[CORNERS];
    int area; /* doubled */
};

struct mesh {
    int node_count, triangle_count;
    struct node *nodes;
    struct triangle *triangles;
};

static inline int random_below(uint64_t *state, int limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int)(*state >> 33) % limit;
}

/* The numbers from 0 to count - 1, in a random order. */
static inline int *shuffled(uint64_t *state, int count)
{
    int *numbers = allocate((size_t)count, sizeof(int));
    for (int k = 0; k < count; k++) {
        int other = random_below(state, k + 1);
        numbers[k] = numbers[other];
        numbers[other] = k;
    }
    return numbers;
}

/* Stands in for a partitioner such as METIS: each rank gets a slice of the pie. */
static inline int slice_of(int x, int y, int ranks)
{
    int64_t quarter = abs(x) + abs(y) + 1, turn = x >= 0 ? quarter + y : 3 * quarter - y;
    return (int)(turn * ranks / (4 * quarter));
}

static inline void set_triangle(struct mesh *mesh, int number, int a, int b, int c)
{
    struct node *p = &mesh->nodes[a], *q = &mesh->nodes[b], *r = &mesh->nodes[c];
    int area = abs((q->x - p->x) * (r->y - p->y) - (r->x - p->x) * (q->y - p->y));
    mesh->triangles[number] = (struct triangle){{a, b, c}, area};
    p->around += area;
    q->around += area;
    r->around += area;
}

/* Shakes size x size points, and cuts each square between them along a random diagonal. Nodes and
 * triangles are numbered at random. Only the owners depend on `ranks`. */
static inline struct mesh make_mesh(int size, int ranks)
{
    uint64_t state = 1;
    struct mesh mesh = {size * size, 2 * (size - 1) * (size - 1)};
    mesh.nodes = allocate((size_t)mesh.node_count, sizeof(struct node));
    mesh.triangles = allocate((size_t)mesh.triangle_count, sizeof(struct triangle));
    int *node_at = shuffled(&state, mesh.node_count);
    int *numbers = shuffled(&state, mesh.triangle_count);

    for (int point = 0; point < mesh.node_count; point++) {
        struct node *node = &mesh.nodes[node_at[point]];
        node->x = SPACING * (point % size - size / 2) + random_below(&state, JITTER);
        node->y = SPACING * (point / size - size / 2) + random_below(&state, JITTER);
        node->owner = slice_of(node->x, node->y, ranks);
        node->initial = (random_below(&state, 2001) - 1000) / 1000.0;
    }
    for (int square = 0, next = 0; next < mesh.triangle_count; square++) {
        int point = square / (size - 1) * size + square % (size - 1);
        int ring[4] = {node_at[point], node_at[point + 1], node_at[point + size + 1],
                       node_at[point + size]};
        int k = random_below(&state, 2);
        set_triangle(&mesh, numbers[next++], ring[k], ring[k + 1], ring[k + 2]);
        set_triangle(&mesh, numbers[next++], ring[k + 2], ring[(k + 3) % 4], ring[k]);
    }
    free(numbers);
    free(node_at);
    return mesh;
}

static inline void free_mesh(struct mesh *mesh)
{
    free(mesh->triangles);
    free(mesh->nodes);
}

static inline int owner_of_corner(const struct mesh *mesh, int triangle, int corner)
{
    return mesh->nodes[mesh->triangles[triangle].corners[corner]].owner;
}

static inline bool touches(const struct mesh *mesh, int triangle, int rank)
{
    for (int corner = 0; corner < CORNERS; corner++)
        if (owner_of_corner(mesh, triangle, corner) == rank)
            return true;
    return false;
}

/* How much of corner j's value a triangle gives to corner i: its mass matrix, over the node's
 * lumped mass. A step therefore smooths the field. */
static inline double weight_of(const struct mesh *mesh, int triangle, int i, int j)
{
    const struct triangle *t = &mesh->triangles[triangle];
    return (i == j ? 2.0 : 1.0) * t->area / (4.0 * mesh->nodes[t->corners[i]].around);
}

/* Each triangle computes an update for each corner, and a node becomes the sum of its updates. */
static inline void step_serially(const struct mesh *mesh, double *field)
{
    double *sums = allocate((size_t)mesh->node_count, sizeof(double));
    for (int triangle = 0; triangle < mesh->triangle_count; triangle++) {
        const int *corners = mesh->triangles[triangle].corners;
        for (int i = 0; i < CORNERS; i++) {
            double update = 0;
            for (int j = 0; j < CORNERS; j++) {
                /* ndmove rounds each product, so the compiler must not fuse it with the sum. */
                volatile double product = weight_of(mesh, triangle, i, j) * field[corners[j]];
                update += product;
            }
            sums[corners[i]] += update;
        }
    }
    memcpy(field, sums, (size_t)mesh->node_count * sizeof(double));
    free(sums);
}

#endif
