// Indexed moves in panels. A thread keeps its place along one edge and walks the other, so an
// element's offset is one entry in shared memory, whatever the rank. A panel may also turn there,
// so that its loads and its stores both run along memory.
#include "kernels/cuda/index.cuh"

namespace
{

// In place of an offset: there is nothing to load, or nothing to store.
constexpr int NONE = INT32_MIN;

struct alignas(8) Entry {
    int dst, src;
};

// Shared memory holds a panel's two edges, then their offsets in the index, then turned elements.
template <bool PER_ELEMENT> struct Panel {
    const ndmi_panel_job &job;
    bool bad = false; // an index that this thread has read

    static __host__ __device__ int edge_length(const ndmi_panel_job &job)
    {
        return static_cast<int>(job.size[0].value + job.size[1].value);
    }

    static __host__ __device__ int edge_bytes(const ndmi_panel_job &job)
    {
        return (edge_length(job) * (PER_ELEMENT ? 12 : 8) + 15) / 16 * 16;
    }

    NDMI_DEVICE_INLINE int size(int side) const { return extent_of(job.size[side]); }

    NDMI_DEVICE_INLINE Entry *edge(int side) const
    {
        return shared_array<Entry>(0) + (side ? size(0) : 0);
    }

    NDMI_DEVICE_INLINE int *index_offsets(int side) const
    {
        return shared_array<int>(edge_length(job) * sizeof(Entry)) + (side ? size(0) : 0);
    }

    template <int W> NDMI_DEVICE_INLINE char *turned(int x, int y) const
    {
        return shared_memory + edge_bytes(job) + y * job.pitch + x * W;
    }

    // The number in its side's nest of a place along an edge.
    NDMI_DEVICE_INLINE int item(int side, int place) const
    {
        int number = static_cast<int>(blockIdx.x), slow = divide(number, job.panels);
        int fast = number - slow * extent_of(job.panels);
        return (side == job.down_first ? fast : slow) * size(side) + place;
    }

    // Calls function(side, place) for this thread's part of the two edges.
    template <class Function> NDMI_DEVICE_INLINE void for_each_place(Function function) const
    {
        for (int at = threadIdx.x; at < edge_length(job); at += threads()) {
            if (at < size(0))
                function(0, at);
            else
                function(1, at - size(0));
        }
    }

    // An index that moves along one side only is read here, once for a whole line of the panel.
    NDMI_DEVICE_INLINE void list(int side, int place)
    {
        const ndmi_hop &hop = job.hop;
        Items<1, 3, int> one(job.side[side], item(side, place));
        Entry entry = {one.offset[0][NDMI_DST], one.offset[0][NDMI_SRC]};
        if (!one.exists(0)) {
            entry = {NONE, NONE};
        } else if (!PER_ELEMENT && side == job.indexed_side) {
            Coordinates<1, int> coordinate(hop.index, job.side[side], one.offset,
                                           item(side, place));
            entry.dst += coordinate[0] * static_cast<int>(table_step(hop, NDMI_DST));
            entry.src += coordinate[0] * static_cast<int>(table_step(hop, NDMI_SRC));
            if (coordinate[0] < 0)
                entry = {hop.writes_table ? NONE : entry.dst, NONE};
            bad |= coordinate.bad;
        }
        edge(side)[place] = entry;
        if (PER_ELEMENT)
            index_offsets(side)[place] = one.offset[0][NDMI_INDEX];
    }

    NDMI_DEVICE_INLINE void list_edges()
    {
        await_earlier_work();
        for_each_place([&](int side, int place) { list(side, place); });
        // Reporting is a call, which would spill registers if it came later.
        if (!PER_ELEMENT && bad)
            for_each_place([&](int side, int place) {
                if (side == job.indexed_side)
                    check_item(job.hop.index, job.side[side], item(side, place));
            });
        __syncthreads();
    }

    // With neighbouring threads along `side`, calls function(place, first, step) for each line
    // across it of which this thread takes a part: every step-th element from the first.
    template <class Function> NDMI_DEVICE_INLINE void for_each_line(int side, Function function)
    {
        int thread = static_cast<int>(threadIdx.x), first = divide(thread, job.size[side]);
        int step = max(divide(threads(), job.size[side]), 1);
#pragma unroll 1
        for (int place = thread - first * size(side); place < size(side) && first < step;
             place += threads())
            if (edge(side)[place].dst != NONE)
                function(place, first, step);
    }

    NDMI_DEVICE_INLINE void prefetch_destination()
    {
        if (job.hop.prefetches)
            for_each_line(0, [&](int x, int first, int step) {
                const char *line = job.hop.dst + edge(0)[x].dst;
                for (int y = first; y < size(1); y += step)
                    if (int at = edge(1)[y].dst; at != NONE)
                        prefetch(line + at);
            });
    }

    NDMI_DEVICE_INLINE void start()
    {
        list_edges();
        prefetch_destination();
    }

    // NONE past the edge's end.
    NDMI_DEVICE_INLINE Entry entry(int side, int place) const
    {
        return place < size(side) ? edge(side)[place] : Entry{NONE, NONE};
    }
};

// Where a line across the panel starts, on one side of the move.
template <class Char> struct Line {
    Char *start;
    bool exists;

    // The compiler would add the offset again for each element, to save a register.
    NDMI_DEVICE_INLINE Line(Char *base, int offset) : start(base + offset), exists(offset != NONE)
    {
        asm("" : "+l"(start));
    }

    // Zero bits if there is nothing to load.
    template <int W> NDMI_DEVICE_INLINE Bits<W> load(int offset) const
    {
        return exists && offset != NONE ? load_global<W>(start + offset) : Bits<W>{};
    }

    template <int W, bool ONCE = false>
    NDMI_DEVICE_INLINE void store(int offset, Bits<W> bits) const
    {
        __builtin_assume(__isGlobal(start));
        if (offset != NONE)
            (ONCE ? store_once<W> : store_aligned<W>)(start + offset, bits);
    }
};

// A thread's next elements: at `place` along `side`, and `step` apart along the other from `first`.
struct Batch {
    int side, place, first, step;

    NDMI_DEVICE_INLINE int across(int u) const { return first + u * step; }
};

// Past the edge's end, and the nest's, an index offset is the last one's.
template <int U>
NDMI_DEVICE_INLINE void load_batch_indices(const Panel<true> &panel, Batch batch,
                                           uint64_t (&value)[U])
{
    int other = 1 - batch.side;
    load_indices(panel.job.hop.index, value, [&](int u) {
        return panel.index_offsets(batch.side)[batch.place] +
               panel.index_offsets(other)[min(batch.across(u), panel.size(other) - 1)];
    });
}

// A straight panel's side 1 is whole batches long, so only a turning one looks out for the end.
template <int W, int U, bool PER_ELEMENT>
NDMI_DEVICE_INLINE void load_batch(Panel<PER_ELEMENT> &panel, Line<const char> src, Batch batch,
                                   Bits<W> (&bits)[U])
{
    const ndmi_hop &hop = panel.job.hop;
    uint64_t value[U];
    if constexpr (PER_ELEMENT)
        load_batch_indices(panel, batch, value);
#pragma unroll
    for (int u = 0; u < U; u++) {
        int offset = batch.side == 0 ? panel.edge(1)[batch.across(u)].src
                                     : panel.entry(0, batch.across(u)).src;
        if constexpr (PER_ELEMENT) {
            int coordinate = static_cast<int>(resolve(hop.index.rule, value[u]));
            panel.bad |= coordinate == NDMI_BAD;
            offset = coordinate < 0 || offset == NONE
                         ? NONE
                         : offset + coordinate * static_cast<int>(hop.table_stride);
        }
        bits[u] = src.template load<W>(offset);
    }
}

// Goes over a thread's elements again, which keeps calls out of the loop that loads them.
NDMI_DEVICE_INLINE void report_elements(Panel<true> &panel, int side)
{
    const ndmi_panel_job &job = panel.job;
    auto position = [&](int side, int place) {
        return offset_of<NDMI_ROLES>(job.side[side], panel.item(side, place), NDMI_POSITION);
    };
    if (!panel.bad)
        return;
    panel.for_each_line(side, [&](int place, int first, int step) {
        for (int at = first; panel.entry(1 - side, at).dst != NONE; at += step) {
            uint64_t value[1];
            load_batch_indices(panel, {side, place, at, step}, value);
            if (resolve(job.hop.index.rule, value[0]) == NDMI_BAD)
                report_bad_index(job.hop.index, position(side, place) + position(1 - side, at),
                                 value[0]);
        }
    });
}

template <int W, bool PER_ELEMENT, bool ONCE>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 6)
    straight_kernel(const __grid_constant__ ndmi_panel_job job)
{
    constexpr int U = NDMI_PANEL_BATCH(W, PER_ELEMENT);
    Panel<PER_ELEMENT> panel = {job};
    panel.start();
    panel.for_each_line(0, [&](int x, int first, int step) {
        Line dst(job.hop.dst, panel.edge(0)[x].dst);
        Line src(job.hop.src, panel.edge(0)[x].src);
#pragma unroll 1
        for (int y = first; y < panel.size(1); y += U * step) {
            Bits<W> bits[U];
            load_batch<W>(panel, src, {0, x, y, step}, bits);
#pragma unroll
            for (int u = 0; u < U; u++)
                dst.template store<W, ONCE>(panel.edge(1)[y + u * step].dst, bits[u]);
        }
    });
    if constexpr (PER_ELEMENT)
        report_elements(panel, 0);
}

template <int W, bool PER_ELEMENT>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 6)
    turning_kernel(const __grid_constant__ ndmi_panel_job job)
{
    constexpr int U = NDMI_PANEL_BATCH(W, PER_ELEMENT);
    Panel<PER_ELEMENT> panel = {job};
    panel.start();
    panel.for_each_line(1, [&](int y, int first, int step) {
        Line src(job.hop.src, panel.edge(1)[y].src);
#pragma unroll 1
        for (int x = first; x < panel.size(0); x += U * step) {
            Bits<W> bits[U];
            load_batch<W>(panel, src, {1, y, x, step}, bits);
#pragma unroll
            for (int u = 0; u < U; u++)
                if (x + u * step < panel.size(0))
                    store_aligned<W>(panel.template turned<W>(x + u * step, y), bits[u]);
        }
    });
    __syncthreads();
    panel.for_each_line(0, [&](int x, int first, int step) {
        Line dst(job.hop.dst, panel.edge(0)[x].dst);
#pragma unroll 4
        for (int y = first; y < panel.size(1); y += step)
            dst.template store<W>(panel.edge(1)[y].dst,
                                  load_aligned<W>(panel.template turned<W>(x, y)));
    });
    if constexpr (PER_ELEMENT)
        report_elements(panel, 1);
}

template <int W, bool PER_ELEMENT>
cudaError_t launch_job(const ndmi_panel_job *job, cudaStream_t stream)
{
    auto kernel = job->pitch             ? turning_kernel<W, PER_ELEMENT>
                  : job->hop.stores_once ? straight_kernel<W, PER_ELEMENT, true>
                                         : straight_kernel<W, PER_ELEMENT, false>;
    size_t bytes = Panel<PER_ELEMENT>::edge_bytes(*job) + job->pitch * job->size[1].value;
    return launch_early(kernel, job, job->blocks, job->threads, bytes, stream);
}

} // namespace

cudaError_t ndmi_launch_panels(const ndmi_panel_job *job, cudaStream_t stream)
{
    return with_width(ndmi_width(job->hop.cast.to), [&](auto width) {
        constexpr int W = decltype(width)::value;
        return job->indexed_side == NDMI_BOTH_SIDES ? launch_job<W, true>(job, stream)
                                                    : launch_job<W, false>(job, stream);
    });
}
