// Folds sorted picks into their targets. Each element of a target has one owner, which takes its
// updates in order.
#include "kernels/cuda/fold_long.cuh"
#include "kernels/cuda/fold_short.cuh"

#include <algorithm>

namespace
{

// Blocks for a multiprocessor. Shifted pieces prefetch, so they need threads more than registers.
template <class F, ndmi_piece PIECE>
constexpr int RESIDENT = F::width == 16                               ? 2
                         : PIECE == NDMI_PIECE_SHIFTED &&F::width > 1 ? 5
                                                                      : 4;

template <class F, ndmi_piece PIECE>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, RESIDENT<F, PIECE>)
    fold_kernel(const __grid_constant__ FoldJob job)
{
    if (blockIdx.x < job.long_blocks)
        fold_long_runs<F, PIECE>(job);
    else
        fold_short_runs<F, PIECE>(job);
}

// Only the device knows how many runs there are, so blocks stride over the work.
template <class F, ndmi_piece PIECE>
cudaError_t launch_job(const ndmi_fold_job *given, cudaStream_t stream)
{
    using Part = Strip<F, PIECE>;
    constexpr int64_t LONG_BLOCKS = 16, SHORT_BLOCKS = 256; // for each multiprocessor
    FoldJob job = {*given, 0, 0, 0};
    int64_t loads = (job.line.extent - 1) / Part::PER_LOAD + 1;
    while (job.strip_shift < Part::WIDEST_SHIFT && 1 << job.strip_shift < loads)
        job.strip_shift++;
    job.strips = ((loads - 1) >> job.strip_shift) + 1;
    int64_t most_long = std::min<int64_t>(job.most_runs, job.runs.list.count / job.runs.least_long);
    job.long_blocks = static_cast<uint32_t>(
        std::min(most_long * job.strips * job.lines.count, LONG_BLOCKS * job.multiprocessors));
    int64_t places = (((job.most_runs - 1) >> job.team_shift) + 1) << job.team_shift;
    int64_t most_pieces = job.shortest > 0 ? 0 : places * job.pieces * job.lines.count;
    int64_t short_blocks =
        std::min((most_pieces + THREADS - 1) / THREADS, SHORT_BLOCKS * job.multiprocessors);
    return launch_blocks(fold_kernel<F, PIECE>, &job, job.long_blocks + short_blocks, THREADS,
                         Part::BYTES, stream);
}

} // namespace

cudaError_t ndmi_launch_fold(const ndmi_fold_job *job, cudaStream_t stream)
{
    if (job->fold.kind == NDMI_FOLD_ANY)
        return launch_job<FoldOfAny, NDMI_PIECE_ELEMENTS>(job, stream);
    return with_fold(job->fold.kind, [&](auto kind) {
        using F = decltype(kind);
        if (job->piece == NDMI_PIECE_VECTOR)
            return launch_job<F, NDMI_PIECE_VECTOR>(job, stream);
        if (job->piece == NDMI_PIECE_SHIFTED)
            return launch_job<F, NDMI_PIECE_SHIFTED>(job, stream);
        return job->piece == NDMI_PIECE_VALUE ? launch_job<F, NDMI_PIECE_VALUE>(job, stream)
                                              : launch_job<F, NDMI_PIECE_ELEMENTS>(job, stream);
    });
}
