// The list of this library's modules.
#include "kernels/cuda/common/module.cuh"

const Module *Module::last;

cudaError_t ndmi_visit_modules(void (*visit)(void *function))
{
    for (const Module *module = Module::last; module; module = module->previous) {
        cudaFuncAttributes attributes;
        cudaFunction_t function;
        cudaError_t error = cudaFuncGetAttributes(&attributes, module->anchor);
        if (error || attributes.ptxVersion != attributes.binaryVersion)
            return error; // the driver would have to compile them all
        if ((error = cudaGetFuncBySymbol(&function, module->anchor)))
            return error;
        visit(function);
    }
    return cudaSuccess;
}

// Only code that was compiled for compute 9.0 waits, and older drivers cannot capture such a
// launch.
bool ndmi_kernels_can_start_early(void)
{
    cudaFuncAttributes attributes;
    int driver = 0;
    return cudaDriverGetVersion(&driver) == cudaSuccess && driver >= 12030 &&
           cudaFuncGetAttributes(&attributes, anchor_kernel) == cudaSuccess &&
           attributes.ptxVersion >= 90;
}
