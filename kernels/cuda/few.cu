// Writes with few picks. Every block resolves them all, so it knows of any bad one and of those
// that meet. Each warp then takes a part of one pick's row.
#include "kernels/cuda/fold.cuh"
#include "kernels/cuda/index.cuh"

namespace
{

static_assert(NDMI_FEW_PICKS == THREADS, "one thread for each pick");
constexpr int WARPS = THREADS / WARP;
constexpr int64_t NOWHERE = INT64_MIN;

struct SmallJob {
    using Picks = SmallNest<ndmi_index_nest, 3>;
    using Row = SmallNest<ndmi_copy_nest, 3>;
    ndmi_hop hop;
    ndmi_fold fold;
    Picks picks;
    Row row;
};

struct Picks {
    int64_t dst[NDMI_FEW_PICKS], src[NDMI_FEW_PICKS];
    uint8_t meeting[WARPS][NDMI_FEW_PICKS]; // each warp's list of the picks with its target
};

// Returns whether an index is bad.
template <class Job> NDMI_DEVICE_INLINE bool list_picks(const Job &job, Picks &picks)
{
    const ndmi_hop &hop = job.hop;
    Items<1, 3> item(job.picks, threadIdx.x);
    uint64_t value[1];
    load_indices(hop.index, value, [&](int) { return item.offset[0][NDMI_INDEX]; });
    int64_t coordinate = item.exists(0) ? resolve(hop.index.rule, value[0]) : NDMI_SKIPPED;
    if (coordinate == NDMI_BAD && blockIdx.x == 0)
        report_bad_items(hop.index, job.picks, threadIdx.x, 1);
    picks.dst[threadIdx.x] =
        coordinate < 0 ? NOWHERE : item.offset[0][NDMI_DST] + coordinate * hop.table_stride;
    picks.src[threadIdx.x] = item.offset[0][NDMI_SRC];
    return __syncthreads_or(coordinate == NDMI_BAD);
}

// Lists the picks with a target in order, and returns how many there are.
NDMI_DEVICE_INLINE int find_meeting(const Picks &picks, int64_t target, uint8_t *meeting)
{
    int lane = threadIdx.x % WARP, count = 0;
#pragma unroll
    for (int pick = lane; pick < lane + NDMI_FEW_PICKS; pick += WARP) {
        bool meets = picks.dst[pick] == target;
        uint32_t mask = __ballot_sync(~0U, meets);
        if (meets)
            meeting[count + __popc(mask & ((1U << lane) - 1))] = static_cast<uint8_t>(pick);
        count += __popc(mask);
    }
    __syncwarp();
    return count;
}

// What the owner of an element does with its `count` updates; update(k) is an address.
struct AssignUnit {
    template <class Update>
    static NDMI_DEVICE_INLINE void apply(const ndmi_fold &, char *dst, int count, Update update)
    {
        store_aligned<16>(dst, load_aligned<16>(update(count - 1)));
    }
};

struct AssignAny {
    template <class Update>
    static NDMI_DEVICE_INLINE void apply(const ndmi_fold &fold, char *dst, int count, Update update)
    {
        store_any(fold.cast.to, dst,
                  cast_any(fold.cast, load_any(fold.cast.from, update(count - 1))));
    }
};

template <class F> struct Reduce {
    static constexpr int BATCH = F::width < 16 ? 8 : 1;

    template <class Update>
    static NDMI_DEVICE_INLINE void apply(const ndmi_fold &fold, char *dst, int count, Update update)
    {
        typename F::Sum sum = load_sum<F>(fold, dst);
        for (int done = 0; done < count; done += BATCH) {
            typename F::Update in[BATCH] = {};
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                if (done + k < count)
                    in[k] = F::term(fold, F::load_update(fold, update(done + k)));
            F::with_operation(fold, [&](auto combine) {
#pragma unroll
                for (int k = 0; k < BATCH; k++)
                    if (done + k < count)
                        sum = combine(sum, in[k]);
            });
        }
        store_sum<F>(fold, dst, sum);
    }
};

template <class Job> __host__ __device__ uint32_t warps_for_a_row(const Job &job)
{
    return static_cast<uint32_t>(job.row.count + WARP - 1) / WARP;
}

template <class Action, class Job>
__global__ void __launch_bounds__(THREADS) few_kernel(const __grid_constant__ Job job)
{
    Picks &picks = *shared_array<Picks>(0);
    uint32_t warp = blockIdx.x * WARPS + threadIdx.x / WARP, pick = warp / warps_for_a_row(job);
    Items<1, 2> element(job.row, (warp - pick * warps_for_a_row(job)) * WARP + threadIdx.x % WARP);
    if (list_picks(job, picks) || pick >= job.picks.count || picks.dst[pick] == NOWHERE)
        return;
    uint8_t *meeting = picks.meeting[threadIdx.x / WARP];
    int count = find_meeting(picks, picks.dst[pick], meeting);
    const char *src = job.hop.src + element.offset[0][NDMI_SRC];
    if (meeting[0] == pick && element.exists(0))
        Action::apply(job.fold, job.hop.dst + picks.dst[pick] + element.offset[0][NDMI_DST], count,
                      [&](int k) { return src + picks.src[meeting[k]]; });
}

template <class Action, class Job> cudaError_t launch_job(const Job *job, cudaStream_t stream)
{
    return launch(few_kernel<Action, Job>, job, job->picks.count * warps_for_a_row(*job) * WARP, 1,
                  stream, sizeof(Picks));
}

template <class Job> cudaError_t launch_any(const Job *job, cudaStream_t stream)
{
    return job->fold.reduction ? launch_job<Reduce<FoldOfAny>>(job, stream)
                               : launch_job<AssignAny>(job, stream);
}

} // namespace

cudaError_t ndmi_launch_few(const ndmi_few_job *job, cudaStream_t stream)
{
    const ndmi_fold &fold = job->fold;
    if (!SmallJob::Picks::holds(job->picks) || !SmallJob::Row::holds(job->row))
        return launch_any(job, stream);
    SmallJob small = {job->hop, fold, SmallJob::Picks::of(job->picks), SmallJob::Row::of(job->row)};
    if (!fold.reduction && fold.cast.from == NDM_C128 && fold.cast.to == NDM_C128)
        return launch_job<AssignUnit>(&small, stream);
    if (!fold.reduction || fold.kind == NDMI_FOLD_ANY)
        return launch_any(&small, stream);
    return with_fold(fold.kind,
                     [&](auto kind) { return launch_job<Reduce<decltype(kind)>>(&small, stream); });
}
