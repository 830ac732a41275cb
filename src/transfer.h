/* Copies between operands that lie anywhere. docs/transfers.md describes the routes. */
#ifndef NDMI_TRANSFER_H
#define NDMI_TRANSFER_H

#include "src/call.h"

typedef enum ndmi_route {
    NDMI_BY_HOST,
    NDMI_BY_DEVICE, /* whose kernels reach both sides */
    NDMI_BY_DMA,
    NDMI_BY_RING,   /* one side is pageable, and the other on the device */
    NDMI_BY_LANDING /* through device memory, for pinned data that is misaligned, or read out of
                       order */
} ndmi_route;

/* A planned copy, and how it will go. */
typedef struct ndmi_journey {
    ndmi_route route;
    int far; /* the role that lies on the host, if the route has such a thing */
} ndmi_journey;

/* The two share no byte, and the device can use one of them as it is, or else neither is its own.
 */
ndmi_journey ndmi_choose_route(const ndmi_call *call, const ndmi_copy_plan *plan,
                               const ndmi_operand *dst, const ndmi_operand *src);

/* Allocates what the copy needs, so that it cannot fail for want of memory. */
ndm_status ndmi_prepare_journey(ndmi_call *call, const ndmi_copy_plan *plan, ndmi_journey journey);

/* Prepares too. Pageable memory is finished with on return. */
ndm_status ndmi_travel(ndmi_call *call, ndmi_copy_plan *plan, ndmi_journey journey);

/* The same two from operands, for a dst that is not empty. */
ndm_status ndmi_prepare_move(ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *src);
ndm_status ndmi_move(ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *src);

#endif
