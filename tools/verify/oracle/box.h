/* Row-major loops over a shape, and addresses within views. */
#ifndef CONFORMANCE_BOX_H
#define CONFORMANCE_BOX_H

#include "tools/verify/oracle/oracle.h"

typedef struct box {
    int rank;
    int64_t shape[2 * NDM_MAX_RANK], at[2 * NDM_MAX_RANK];
} box;

static inline void box_extend(box *b, const int64_t *shape, int count)
{
    for (int k = 0; k < count; k++) {
        b->shape[b->rank] = shape[k];
        b->at[b->rank++] = 0;
    }
}

static inline box box_of(const ndm_view *view)
{
    box b = {0};
    box_extend(&b, view->shape, view->rank);
    return b;
}

static inline int64_t box_count(const box *b)
{
    int64_t count = 1;
    for (int k = 0; k < b->rank; k++)
        count *= b->shape[k];
    return count;
}

static inline int64_t count_of(const ndm_view *view)
{
    int64_t count = 1;
    for (int k = 0; k < view->rank; k++)
        count *= view->shape[k];
    return count;
}

static inline void box_step(box *b)
{
    for (int k = b->rank - 1; k >= 0 && ++b->at[k] == b->shape[k]; k--)
        b->at[k] = 0;
}

/* An element's distance in bytes from view->data. The view broadcasts over `rank` coordinates. */
static inline int64_t offset_at(const ndm_view *view, const int64_t *at, int rank)
{
    int64_t offset = 0;
    for (int k = 1; k <= view->rank && k <= rank; k++)
        if (view->shape[view->rank - k] != 1)
            offset += at[rank - k] * view->strides[view->rank - k];
    return offset * bytes_of(view->dtype);
}

static inline char *element_at(const ndm_view *view, const int64_t *at, int rank)
{
    return (char *)view->data + offset_at(view, at, rank);
}

/* What an indexing call loops over. */
static inline box box_of_updates(bool per_element, const ndm_view *table, int axis,
                                 const ndm_view *index)
{
    box b = {0};
    box_extend(&b, table->shape, per_element ? 0 : axis);
    box_extend(&b, index->shape, index->rank);
    box_extend(&b, table->shape + axis + 1, per_element ? 0 : table->rank - axis - 1);
    return b;
}

#endif
