#ifndef NDMI_VIEW_H
#define NDMI_VIEW_H

#include <ndmove/ndmove.h>

/* Checks a dtype and a shape, and describes a dense host array of them that has no data yet. */
ndm_status ndmi_dense_view(ndm_view *out, int32_t dtype, int32_t rank, const int64_t *shape,
                           int32_t order, int64_t *bytes);

#endif
