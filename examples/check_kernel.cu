// Holds a CUDA kernel of one's own to ndmove's CPU backend, and finds the step at which they part.
// Each step sums every node's neighbours. The kernel adds with atomics, in any order, which shows
// once the sums are too large for f32 to hold exactly.
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <ndmove/ndmove.h>

enum { NODES = 10000, EDGES = 8 * NODES, STEPS = 20, THREADS = 256, EXIT_NO_GPU = 77 };

static void must(ndm_status status)
{
    if (status != NDM_OK) {
        fprintf(stderr, "%s\n", ndm_last_error());
        exit(EXIT_FAILURE);
    }
}

// One run's arrays, in its context's memory.
struct Run {
    ndm_context *ctx;
    ndm_view from, to, state, next;
};

__global__ void sum_neighbours(float *next, const float *state, const int *from, const int *to)
{
    unsigned edge = blockIdx.x * blockDim.x + threadIdx.x;
    if (edge < EDGES)
        atomicAdd(&next[to[edge]], state[from[edge]]);
}

static void step_with_own_kernel(const Run &run)
{
    cudaMemsetAsync(run.next.data, 0, NODES * sizeof(float));
    sum_neighbours<<<(EDGES + THREADS - 1) / THREADS, THREADS>>>(
        static_cast<float *>(run.next.data), static_cast<const float *>(run.state.data),
        static_cast<const int *>(run.from.data), static_cast<const int *>(run.to.data));
}

static void step_with_ndmove(const Run &run)
{
    ndm_move_parts parts = {};
    parts.dst_index[0] = &run.to;
    parts.src_index[0] = &run.from;
    parts.reduction = NDM_SUM;
    ndm_options clear = {};
    clear.start = NDM_CLEAR;
    must(ndm_move(run.ctx, &run.next, &run.state, &parts, &clear));
}

// An array of whole numbers below `limit`, the same for the same seed.
static ndm_view draw(ndm_context *ctx, int32_t dtype, int64_t count, uint32_t limit, uint32_t seed)
{
    static uint32_t numbers[EDGES];
    for (int64_t k = 0; k < count; k++)
        numbers[k] = ((seed = seed * 1664525 + 1013904223) >> 8) % limit;
    ndm_view host, array;
    must(ndm_view_wrap_const(&host, numbers, NDM_U32, 1, &count, NDM_ROW_MAJOR));
    must(ndm_alloc(ctx, &array, dtype, 1, &count));
    must(ndm_copy(ctx, &array, &host, nullptr));
    return array;
}

// Takes some steps, and notes the digest after each. The arrays last until the context is closed.
static ndm_view simulate(ndm_context *ctx, void (*step)(const Run &), int steps, uint64_t *digests)
{
    Run run = {ctx, draw(ctx, NDM_I32, EDGES, NODES, 1), draw(ctx, NDM_I32, EDGES, NODES, 2),
               draw(ctx, NDM_F32, NODES, 10, 3), draw(ctx, NDM_F32, NODES, 1, 4)};
    for (int k = 0; k < steps; k++) {
        step(run);
        must(ndm_copy(ctx, &run.state, &run.next, nullptr));
        must(ndm_digest(ctx, &digests[k], &run.state, nullptr));
    }
    return run.state;
}

int main()
{
    ndm_context *cpu, *gpu;
    if (ndm_open(&gpu, "cuda") != NDM_OK) {
        fprintf(stderr, "%s\n", ndm_last_error());
        return EXIT_NO_GPU;
    }
    must(ndm_open(&cpu, "cpu"));

    // Digests are small enough to log at each step, so the runs may be on different days.
    uint64_t expected[STEPS], got[STEPS];
    simulate(cpu, step_with_ndmove, STEPS, expected);
    simulate(gpu, step_with_own_kernel, STEPS, got);
    int step = 0;
    for (; step < STEPS && got[step] == expected[step]; step++)
        printf("step %d: both have digest %016" PRIx64 "\n", step, got[step]);

    // Only at that step are the arrays themselves needed. One is on the GPU, and one on the host.
    if (step < STEPS) {
        ndm_view ours = simulate(gpu, step_with_own_kernel, step + 1, got);
        ndm_view reference = simulate(cpu, step_with_ndmove, step + 1, expected);
        ndm_difference difference;
        must(ndm_compare(gpu, &difference, &ours, &reference, nullptr));
        printf("step %d: %s\n", step, difference.text);
    }
    ndm_close(cpu);
    ndm_close(gpu);
}
