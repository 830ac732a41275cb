#include "backends/cuda/driver.h"

#include "src/core/arith.h"
#include "src/core/error.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Looked up at run time, so that the library loads on a node with no driver. */
static struct {
    CUresult (*get_current)(CUcontext *);
    CUresult (*set_current)(CUcontext);
    CUresult (*get_device)(CUdevice *);
    CUresult (*device_get)(CUdevice *, int);
    CUresult (*retain_primary)(CUcontext *, CUdevice);
    CUresult (*error_string)(CUresult, const char **);
    CUresult (*pointer_attribute)(void *, CUpointer_attribute, CUdeviceptr);
    CUresult (*pointer_attributes)(unsigned int, CUpointer_attribute *, void **, CUdeviceptr);
    CUresult (*exchange_capture_mode)(CUstreamCaptureMode *);
    /* These three came with CUDA 12.4. */
    CUresult (*count_functions)(unsigned int *, CUmodule);
    CUresult (*list_functions)(CUfunction *, unsigned int, CUmodule);
    CUresult (*load_function)(CUfunction);
    CUresult (*module_of)(CUmodule *, CUfunction);
    bool loaded, can_load_modules;
    char why_not[256];
} driver;

static bool find(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    driver.loaded =
        library && find(library, "cuCtxGetCurrent", &driver.get_current) &&
        find(library, "cuCtxSetCurrent", &driver.set_current) &&
        find(library, "cuCtxGetDevice", &driver.get_device) &&
        find(library, "cuDeviceGet", &driver.device_get) &&
        find(library, "cuDevicePrimaryCtxRetain", &driver.retain_primary) &&
        find(library, "cuPointerGetAttribute", &driver.pointer_attribute) &&
        find(library, "cuPointerGetAttributes", &driver.pointer_attributes) &&
        find(library, "cuThreadExchangeStreamCaptureMode", &driver.exchange_capture_mode) &&
        find(library, "cuGetErrorString", &driver.error_string);
    if (!driver.loaded)
        snprintf(driver.why_not, sizeof driver.why_not, "%s", dlerror());
    driver.can_load_modules = driver.loaded &&
                              find(library, "cuFuncGetModule", &driver.module_of) &&
                              find(library, "cuModuleGetFunctionCount", &driver.count_functions) &&
                              find(library, "cuModuleEnumerateFunctions", &driver.list_functions) &&
                              find(library, "cuFuncLoad", &driver.load_function);
}

ndm_status ndmi_driver_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!driver.loaded)
        return NDMI_FAIL(NDM_ERR_DEVICE, "no NVIDIA driver (%s)", driver.why_not);
    return NDM_OK;
}

static ndm_status driver_status(CUresult result, const char *doing)
{
    const char *text = NULL;
    if (result == CUDA_SUCCESS)
        return NDM_OK;
    driver.error_string(result, &text);
    return NDMI_FAIL(result == CUDA_ERROR_OUT_OF_MEMORY ? NDM_ERR_MEMORY : NDM_ERR_DEVICE,
                     "CUDA failed while %s: %s", doing, text ? text : "unknown error");
}

int32_t ndmi_driver_current_device(void)
{
    CUcontext context = NULL;
    CUdevice device = 0;
    if (driver.get_current(&context) != CUDA_SUCCESS || !context ||
        driver.get_device(&device) != CUDA_SUCCESS)
        return 0;
    return device;
}

ndm_status ndmi_driver_context(int32_t device, void **context)
{
    CUdevice handle = 0;
    CUcontext primary = NULL;
    NDMI_TRY(driver_status(driver.device_get(&handle, device), "finding the GPU"));
    NDMI_TRY(driver_status(driver.retain_primary(&primary, handle), "opening the GPU"));
    *context = primary;
    return NDM_OK;
}

ndm_status ndmi_driver_swap(void *context, void **previous)
{
    CUcontext current = NULL;
    NDMI_TRY(driver_status(driver.get_current(&current), "finding the current GPU"));
    *previous = current;
    return current == context ? NDM_OK
                              : driver_status(driver.set_current(context), "selecting the GPU");
}

static int exchange_capture_mode(CUstreamCaptureMode mode)
{
    driver.exchange_capture_mode(&mode);
    return (int)mode;
}

int ndmi_driver_relax_capture(void)
{
    return exchange_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
}

void ndmi_driver_restore_capture(int mode) { exchange_capture_mode((CUstreamCaptureMode)mode); }

/* For an address that it does not know, the driver succeeds and gives a type of 0. */
ndm_status ndmi_driver_locate(const void *address, ndmi_place *place, int32_t *device)
{
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                       CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned int type = 0, is_managed = 0;
    CUdeviceptr pointer = (uintptr_t)address, on_device = 0;
    NDMI_TRY(
        driver_status(driver.pointer_attributes(NDMI_LENGTH(questions), questions,
                                                (void *[]){&type, &is_managed, device}, pointer),
                      "locating memory"));
    if (is_managed)
        *place = NDMI_MANAGED;
    else if (type == CU_MEMORYTYPE_DEVICE)
        *place = NDMI_DEVICE;
    else if (type == CU_MEMORYTYPE_HOST &&
             driver.pointer_attribute(&on_device, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, pointer) ==
                 CUDA_SUCCESS &&
             on_device == pointer)
        *place = NDMI_PINNED;
    else
        *place = NDMI_PAGEABLE;
    return NDM_OK;
}

bool ndmi_driver_range_covers(const void *address, int64_t bytes)
{
    CUdeviceptr pointer = (uintptr_t)address, start = 0;
    size_t size = 0;
    return driver.pointer_attribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, pointer) ==
               CUDA_SUCCESS &&
           driver.pointer_attribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, pointer) ==
               CUDA_SUCCESS &&
           pointer - start + (size_t)bytes <= size;
}

void ndmi_driver_load_module(void *function)
{
    CUmodule module = NULL;
    unsigned int count = 0;
    if (!driver.can_load_modules || driver.module_of(&module, function) != CUDA_SUCCESS ||
        driver.count_functions(&count, module) != CUDA_SUCCESS)
        return;
    CUfunction *functions = calloc(count, sizeof(CUfunction));
    if (functions && driver.list_functions(functions, count, module) == CUDA_SUCCESS)
        for (unsigned int k = 0; k < count; k++)
            driver.load_function(functions[k]);
    free((void *)functions);
}
