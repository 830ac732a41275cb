// All inline PTX, with what older cards do in its place.
#pragma once

#include "kernels/cuda/common/vector.cuh"

// A kernel that may start early calls this before it touches global memory. If it follows a kernel
// of its own call that did not start early, it may read the call's inputs sooner.
NDMI_DEVICE_INLINE void await_earlier_work()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;\n griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next kernel start, if it may start early.
NDMI_DEVICE_INLINE void admit_later_work()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

NDMI_DEVICE_INLINE uint32_t shared_address(const void *pointer)
{
    return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Stops the compiler from working a pointer out again at each use, to save a register.
template <class Char> NDMI_DEVICE_INLINE void keep_in_registers(Char *&pointer)
{
    asm("" : "+l"(pointer));
}

// In C++, the compiler spends twice the instructions on this.
NDMI_DEVICE_INLINE void add_if_set(int &sum, int term, unsigned flags, unsigned bit)
{
    asm("{\n"
        ".reg .pred set;\n"
        ".reg .b32 masked;\n"
        "and.b32 masked, %2, %3;\n"
        "setp.ne.u32 set, masked, 0;\n"
        "@set add.s32 %0, %0, %1;\n"
        "}"
        : "+r"(sum)
        : "r"(term), "r"(flags), "r"(bit));
}

// For all threads of a warp: those whose `label` has the same `bit` as this one's. The compiler
// spends three times the instructions on this in C++.
NDMI_DEVICE_INLINE uint32_t lanes_with_same_bit(uint32_t label, uint32_t bit)
{
    uint32_t lanes;
    asm volatile("{ .reg .pred set;\n"
                 "and.b32 %0, %1, %2;\n"
                 "setp.ne.u32 set, %0, 0;\n"
                 "vote.sync.ballot.b32 %0, set, 0xFFFFFFFF;\n"
                 "@!set not.b32 %0, %0; }"
                 : "=&r"(lanes)
                 : "r"(label), "r"(bit));
    return lanes;
}

// Asks the second-level cache for a line. It never faults.
NDMI_DEVICE_INLINE void prefetch_to_cache(const char *address)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

#if __CUDA_ARCH__ >= 800

// The max, or the min. A NaN wins but loses its bits, and -0 is below +0.
template <bool GREATER> NDMI_DEVICE_INLINE float extreme_or_nan(float a, float b)
{
    if (GREATER)
        asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    else
        asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

#endif

#if __CUDA_ARCH__ >= 890

// The hardware's conversions to fp8 always saturate.
NDMI_DEVICE_INLINE uint32_t saturate_to_e4m3(float value)
{
    uint16_t code;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(code) : "f"(0.0F), "f"(value));
    return code;
}

NDMI_DEVICE_INLINE uint32_t saturate_to_e5m2(float value)
{
    uint16_t code;
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(code) : "f"(0.0F), "f"(value));
    return code;
}

#endif

// The rest stages data: it copies from global to shared memory through no register, and completes
// on a barrier. Cards before compute 8.0 get plain loads and __syncthreads.

NDMI_DEVICE_INLINE void copy_bytes(char *shared, const char *global, int first, int last)
{
#pragma unroll 1
    for (int k = first; k < last; k++)
        shared[k] = global[k];
}

#if __CUDA_ARCH__ >= 800

// Reads the first `bytes` of an aligned chunk of 16, and fills the rest with zeros.
NDMI_DEVICE_INLINE void stage_chunk(char *shared, const char *global, int bytes)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
                 "l"(__cvta_generic_to_global(global)), "r"(bytes)
                 : "memory");
}

template <int W> NDMI_DEVICE_INLINE void stage_element(char *shared, const char *global)
{
    if constexpr (W == 16)
        stage_chunk(shared, global, W);
    else if constexpr (W >= 4)
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(shared)),
                     "l"(__cvta_generic_to_global(global)), "n"(W)
                     : "memory");
    else
        store_aligned<W>(shared, load_aligned<W>(global));
}

// A __syncthreads must follow.
NDMI_DEVICE_INLINE void init_barrier(void *barrier)
{
    if (threadIdx.x != 0)
        return;
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(barrier)),
                 "r"(2 * blockDim.x)
                 : "memory");
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); // for the bulk copy engine
#endif
}

// Waits for all threads' staged copies and plain stores.
NDMI_DEVICE_INLINE void await_staged(void *barrier)
{
    uint32_t address = shared_address(barrier), done;
    uint64_t phase;
    // Each thread arrives twice: when its copies land, and now. synccheck miscounts without .noinc.
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(address) : "memory");
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(phase) : "r"(address) : "memory");
    do {
        asm volatile("{ .reg .pred complete;\n"
#if __CUDA_ARCH__ >= 900
                     "mbarrier.try_wait.shared.b64 complete, [%1], %2;\n"
#else
                     "mbarrier.test_wait.shared.b64 complete, [%1], %2;\n"
#endif
                     "selp.u32 %0, 1, 0, complete; }"
                     : "=r"(done)
                     : "r"(address), "l"(phase)
                     : "memory");
    } while (!done);
}

#else

template <int W> NDMI_DEVICE_INLINE void stage_element(char *shared, const char *global)
{
    store_aligned<W>(shared, load_aligned<W>(global));
}

NDMI_DEVICE_INLINE void stage_chunk(char *shared, const char *global, int bytes)
{
    if (bytes == 16)
        stage_element<16>(shared, global);
    else
        copy_bytes(shared, global, 0, bytes);
}

NDMI_DEVICE_INLINE void init_barrier(void *) {}
NDMI_DEVICE_INLINE void await_staged(void *) { __syncthreads(); }

#endif

// For all threads. The run keeps its address modulo a chunk, so its `room` starts on one and has
// one to spare. Returns where its first byte goes.
template <int BLOCK>
NDMI_DEVICE_INLINE const char *stage_run(char *room, const char *run, int bytes)
{
    int lead = misalignment<16>(run);
    char *staged = room + lead;
    for (int at = static_cast<int>(threadIdx.x) * 16 - lead; at < bytes; at += BLOCK * 16) {
        if (at >= 0 && at + 16 <= bytes)
            stage_chunk(staged + at, run + at, 16);
        else
            copy_bytes(staged, run, max(at, 0), min(at + 16, bytes));
    }
    return staged;
}

// Toolkits before 12.8 can only name the destination as shared::cluster. On compute 12.0 that form
// becomes a call into the driver, which holds gigabytes, and such cards run our PTX too.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208

constexpr bool HAS_BULK_COPIES = true;

// Hands a run of aligned chunks to the bulk copy engine. await_staged covers it.
NDMI_DEVICE_INLINE void stage_bulk(char *shared, const char *global, int bytes, void *barrier)
{
    asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%3], %2;\n"
                 "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];" ::"r"(shared_address(shared)),
                 "l"(__cvta_generic_to_global(global)), "r"(bytes), "r"(shared_address(barrier))
                 : "memory");
}

#else

constexpr bool HAS_BULK_COPIES = false;
NDMI_DEVICE_INLINE void stage_bulk(char *, const char *, int, void *) {}

#endif
