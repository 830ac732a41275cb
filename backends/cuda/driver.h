/* What is asked of the driver itself. The runtime's cudaSetDevice cannot put back the thread's GPU:
 * it would create a context on one that the caller never used. And small calls feel its overhead.
 */
#ifndef NDMI_CUDA_DRIVER_H
#define NDMI_CUDA_DRIVER_H

#include "src/core/operand.h"

/* Loads the driver, or says why there is none. The rest need this to have succeeded. */
ndm_status ndmi_driver_load(void);

int32_t ndmi_driver_current_device(void);

/* A device's primary context, which like the runtime's lasts as long as the process. */
ndm_status ndmi_driver_context(int32_t device, void **context);

/* Makes `context`, which may be NULL, current, and gives the one that was. */
ndm_status ndmi_driver_swap(void *context, void **previous);

/* Lets this thread wait and allocate during another's capture. Gives the mode to put back. */
int ndmi_driver_relax_capture(void);
void ndmi_driver_restore_capture(int mode);

/* Where the byte at `address` lies. Host memory that a GPU sees at another address is pageable. */
ndm_status ndmi_driver_locate(const void *address, ndmi_place *place, int32_t *device);

/* Whether the allocation or registration that holds `address` goes on for `bytes` from there. */
bool ndmi_driver_range_covers(const void *address, int64_t bytes);

/* Loads all kernels of a CUfunction's module, if the driver can. Otherwise CUDA loads each at its
 * first launch, and may wait for the whole device to do so. */
void ndmi_driver_load_module(void *function);

#endif
