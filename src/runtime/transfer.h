/* Copies between operands that lie anywhere. docs/transfers.md describes the routes. */
#ifndef NDMI_TRANSFER_H
#define NDMI_TRANSFER_H

#include "src/runtime/call.h"

typedef enum ndmi_route {
    NDMI_BY_HOST,
    NDMI_BY_DEVICE, /* whose kernels reach both sides */
    NDMI_BY_DMA,
    NDMI_BY_RING,   /* one side is pageable, and the other on the device */
    NDMI_BY_STAGING /* through device memory, for pinned data that is misaligned, or read out of
                       order */
} ndmi_route;

/* A planned copy, and how it will go. */
typedef struct ndmi_transfer_path {
    ndmi_route route;
    int far; /* the role that lies on the host, if the route has such a thing */
} ndmi_transfer_path;

/* The two share no byte, and the device can use one of them as it is, or else neither is its own.
 */
ndmi_transfer_path ndmi_choose_path(const ndmi_call *call, const ndmi_copy_plan *plan,
                                    const ndmi_operand *dst, const ndmi_operand *src);

/* Allocates what the copy needs, so that it cannot fail for want of memory. */
ndm_status ndmi_prepare_transfer(ndmi_call *call, const ndmi_copy_plan *plan,
                                 ndmi_transfer_path path);

/* Prepares too. Pageable memory is finished with on return. */
ndm_status ndmi_transfer(ndmi_call *call, ndmi_copy_plan *plan, ndmi_transfer_path path);

/* The same two from operands, for a dst that is not empty. */
ndm_status ndmi_prepare_move(ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *src);
ndm_status ndmi_move(ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *src);

#endif
