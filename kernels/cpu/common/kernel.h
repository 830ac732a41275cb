/* What all CPU kernels have in common. */
#ifndef NDMI_CPU_KERNEL_H
#define NDMI_CPU_KERNEL_H

#include "kernels/cpu/common/mover.h"
#include "src/plan/copy.h"
#include "src/plan/index.h"

/* How a call's data compares with the caches. */
typedef enum ndmi_scale {
    NDMI_SMALL,  /* prefetching would only cost time */
    NDMI_MEDIUM, /* the output may stay in the cache for its next reader */
    NDMI_HUGE    /* it cannot, so it may as well go past */
} ndmi_scale;

#endif
