// Reports of bad indices. The first call to meet one owns the report until the host takes it. A
// graph's replays all have one call's number, so a report is sealed before the next replay starts.
#pragma once

#include "kernels/cuda/common/index_params.h"
#include "kernels/cuda/common/launch.cuh"

constexpr unsigned long long SEALED_CALL = ~0ULL;

// For a thread that will find the call's first bad index by itself.
NDMI_DEVICE_INLINE bool claim_whole_report(const ndmi_fault_log &log)
{
    const volatile unsigned long long &owner = log.race->call;
    return owner == 0 && atomicCAS(&log.race->call, 0ULL, SEALED_CALL) == 0;
}

NDMI_DEVICE_INLINE void seal_report(const ndmi_fault_log &log, const ndmi_index_fault &fault)
{
    log.report->fault = fault;
    __threadfence_system();
    log.report->state = NDMI_FAULT_SEALED;
}

// For one of many threads. The fault with the least `rank` is kept, and only threads that lower it
// take the lock.
NDMI_DEVICE_INLINE void report_fault(const ndmi_fault_log &log, int64_t rank,
                                     const ndmi_index_fault &fault)
{
    unsigned long long inverted = ~static_cast<unsigned long long>(rank);
    ndmi_fault_race *race = log.race;
    const volatile unsigned long long &best = race->inverted_position;
    if (best >= inverted)
        return;
    unsigned long long owner = atomicCAS(&race->call, 0ULL, log.call);
    if ((owner != 0 && owner != log.call) ||
        atomicMax(&race->inverted_position, inverted) >= inverted)
        return;
    while (atomicCAS(&race->lock, 0U, 1U) != 0)
        if (best != inverted)
            return;
    __threadfence_system();
    if (best == inverted)
        *log.report = {NDMI_FAULT_OPEN, fault};
    __threadfence_system();
    atomicExch(&race->lock, 0U);
}

static __device__ __noinline__ void report_bad_index(const ndmi_index_source &index,
                                                     int64_t position, uint64_t value)
{
    report_fault(index.log, position, {index.rule, position, value});
}

// For one thread, once all of a call's reports have been made.
NDMI_DEVICE_INLINE void seal_open_report(const ndmi_fault_log &log)
{
    if (atomicCAS(&log.race->call, log.call, SEALED_CALL) == log.call)
        log.report->state = NDMI_FAULT_SEALED;
}

// For all threads of a block of a check, which has up to NDMI_VERDICTS of them.
NDMI_DEVICE_INLINE void leave_verdict(uint8_t *verdicts, int verdict)
{
    for (uint32_t k = blockIdx.x + threadIdx.x * gridDim.x; k < NDMI_VERDICTS;
         k += blockDim.x * gridDim.x)
        verdicts[k] = static_cast<uint8_t>(k == blockIdx.x ? verdict : 0);
}

// For all threads of a warp. Waits for the check, if there is one, and gives the OR of its
// verdicts.
NDMI_DEVICE_INLINE int await_verdict(const uint8_t *verdicts, const ndmi_fault_log &log)
{
    await_earlier_work();
    if (!verdicts)
        return 0;
    uint4 mine = __ldcg(reinterpret_cast<const uint4 *>(verdicts) + threadIdx.x % WARP);
    uint32_t all = mine.x | mine.y | mine.z | mine.w;
    if (!__any_sync(ALL_LANES, all))
        return 0;
    if (blockIdx.x == 0 && threadIdx.x == 0)
        seal_open_report(log);
    for (int lanes = 1; lanes < WARP; lanes *= 2)
        all |= __shfl_xor_sync(ALL_LANES, all, lanes);
    return static_cast<int>((all | all >> 8 | all >> 16 | all >> 24) & 0xFF);
}
