// A block's stable multisplit: it gives each item of a chunk a place, such that each queue's items
// lie together and in order. Its time does not depend on how they crowd.
#pragma once

#include "kernels/cuda/common/launch.cuh"
#include "kernels/cuda/scatter/params.h"

constexpr int SPLIT_THREADS = NDMI_SPLIT_THREADS, STEPS = NDMI_SPLIT_STEPS,
              QUEUES = NDMI_SPLIT_QUEUES;

// Up to NDMI_SPLIT_CHUNK items. Each warp has an equal run of them, and takes 32 at a step.
struct Chunk {
    int first, end, steps = (end - first + SPLIT_THREADS - 1) / SPLIT_THREADS;

    // May lie past the end.
    NDMI_DEVICE_INLINE int item(int step) const
    {
        return first + static_cast<int>(threadIdx.x / WARP) * WARP * steps + step * WARP +
               static_cast<int>(threadIdx.x % WARP);
    }

    NDMI_DEVICE_INLINE bool has(int step) const { return item(step) < min(item(steps), end); }

    // Some item of the chunk, so that loads need no test.
    NDMI_DEVICE_INLINE int nearest(int step) const { return min(item(step), end - 1); }

    // Calls function(std::integral_constant<int, at least the steps>). The time of a short chunk is
    // that of its instructions.
    template <class Function> NDMI_DEVICE_INLINE auto unrolled(Function function) const
    {
        return steps <= 2 ? function(std::integral_constant<int, 2>{})
                          : function(std::integral_constant<int, STEPS>{});
    }
};

// A length that cuts `count` items into few and even chunks.
NDMI_DEVICE_INLINE int chunk_length(int count)
{
    int chunks = (count + NDMI_SPLIT_CHUNK - 1) / NDMI_SPLIT_CHUNK;
    return chunks < 2 ? NDMI_SPLIT_CHUNK : ((count - 1) / chunks | (SPLIT_THREADS - 1)) + 1;
}

struct Queue {
    int first, length;
};

// Lives in shared memory.
struct alignas(16) Multisplit {
    static constexpr int WARPS = SPLIT_THREADS / WARP;
    uint16_t before[WARPS][QUEUES];
    alignas(16) int warp_totals[QUEUES / WARP];

    // Ranks an item among its warp's earlier ones of the same queue.
    NDMI_DEVICE_INLINE int rank(int queue)
    {
        uint32_t peers = __ballot_sync(ALL_LANES, queue >= 0), lane = threadIdx.x % WARP;
#pragma unroll
        for (int bit = 1; bit < QUEUES; bit *= 2)
            peers &= lanes_with_same_bit(queue, bit);
        uint16_t &count = before[threadIdx.x / WARP][queue & (QUEUES - 1)];
        int rank = count + __popc(peers & ((1U << lane) - 1));
        __syncwarp();
        if (peers >> lane == 1)
            count = static_cast<uint16_t>(rank + 1);
        __syncwarp();
        return rank;
    }

    // For all threads. An item's queue is negative if there is none. Queues start at multiples of
    // ALIGN. Thread q gets queue q's, and calls prepare with it before any thread has its places.
    template <int ALIGN, int U, class Prepare>
    NDMI_DEVICE_INLINE Queue split(int steps, const int (&queue)[U], int (&place)[U],
                                   Prepare prepare)
    {
        static_assert(sizeof before[0] == WARP * sizeof(uint4));
        int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, through = 0;
        reinterpret_cast<uint4 *>(before[warp])[lane] = {};
        __syncwarp();
#pragma unroll
        for (int step = 0; step < U; step++)
            place[step] = step < steps ? rank(queue[step]) : 0;
        __syncthreads();
        Queue mine = {};
        if (threadIdx.x < QUEUES) {
#pragma unroll
            for (int other = 0; other < WARPS; other++)
                mine.length += before[other][threadIdx.x];
            through = (mine.length + ALIGN - 1) & -ALIGN;
            mine.first = -through;
#pragma unroll
            for (int lanes = 1; lanes < WARP; lanes *= 2) {
                int earlier = __shfl_up_sync(ALL_LANES, through, lanes);
                through += lane >= lanes ? earlier : 0;
            }
            if (lane == WARP - 1)
                warp_totals[warp] = through;
        }
        __syncthreads();
        if (threadIdx.x < QUEUES) {
#pragma unroll
            for (int other = 0; other < QUEUES / WARP - 1; other++)
                through += warp_totals[other] * (other < warp);
            int next = mine.first += through;
            prepare(mine);
#pragma unroll
            for (int other = 0; other < WARPS; other++) {
                int count = before[other][threadIdx.x];
                before[other][threadIdx.x] = static_cast<uint16_t>(next);
                next += count;
            }
        }
        __syncthreads();
#pragma unroll
        for (int step = 0; step < U; step++)
            place[step] += before[warp][queue[step] & (QUEUES - 1)];
        return mine;
    }
};
