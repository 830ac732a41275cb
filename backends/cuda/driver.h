/* The thread's current GPU, through the driver. The runtime's cudaSetDevice cannot put back what
 * was there: it would create a context on a GPU that the caller never used. */
#ifndef NDMI_CUDA_DRIVER_H
#define NDMI_CUDA_DRIVER_H

#include <ndmove/ndmove.h>
#include <stdbool.h>

/* Loads the driver, or says why there is none. The rest need this to have succeeded. */
ndm_status ndmi_driver_load(void);

int32_t ndmi_driver_current_device(void);

/* A device's primary context, which like the runtime's lasts as long as the process. */
ndm_status ndmi_driver_context(int32_t device, void **context);

/* Makes `context`, which may be NULL, current, and gives the one that was. */
ndm_status ndmi_driver_swap(void *context, void **previous);

/* Whether the allocation or registration that holds `address` goes on for `bytes` from there. */
bool ndmi_driver_range_covers(const void *address, int64_t bytes);

/* Loads all kernels of a CUfunction's module, if the driver can. Otherwise CUDA loads each at its
 * first launch, and may wait for the whole device to do so. */
void ndmi_driver_load_module(void *function);

#endif
