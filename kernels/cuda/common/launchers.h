/* The C functions that start kernels. A launcher picks the kernel's instance for the dtypes, and
 * chooses nothing else. */
#ifndef NDMI_CUDA_LAUNCHERS_H
#define NDMI_CUDA_LAUNCHERS_H

#include "kernels/cuda/common/kernel_list.h"
#include "kernels/cuda/common/params.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef cudaError_t ndmi_launcher(const ndmi_launch *launch, cudaStream_t stream);

#define NDMI_CUDA_DECLARE(constant, name, launcher, optional) ndmi_launcher ndmi_launch_##launcher;
NDMI_CUDA_KERNEL_LIST(NDMI_CUDA_DECLARE) /* NOLINT(readability-redundant-declaration) */

/* Takes an ndmi_fault_log, and seals the report if it is that call's. */
ndmi_launcher ndmi_launch_seal;

/* Calls visit with a CUfunction from each module that has machine code for the current device.
 * Fails if the library holds no code that the device can run. */
cudaError_t ndmi_visit_modules(void (*visit)(void *function));

/* Whether a launch on the current device may have may_start_early. */
bool ndmi_kernels_can_start_early(void);

#ifdef __cplusplus
}
#endif

#endif
