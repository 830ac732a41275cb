// Each file of kernels is a module to CUDA. Including this gives it a kernel by which to find it.
#pragma once

#include "kernels/cuda/common/launchers.h"

struct Module {
    static const Module *last;
    const void *anchor;
    const Module *previous = last;

    explicit Module(const void *kernel) noexcept : anchor(kernel) { last = this; }
};

static __global__ void anchor_kernel() {}
static const Module this_module(reinterpret_cast<const void *>(anchor_kernel));
