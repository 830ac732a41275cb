// Comparisons with a transposed array whose elements are narrow:
//
//     count += a[i, j] != b[j, i]                                e.g. u8 (32749, 32003)
#include "kernels/cuda/inspect/runs.cuh"

namespace
{

// The runs of `a` are its rows.
template <int W, bool INTERLEAVED>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 5) compare_kernel(const __grid_constant__ Params params)
{
    constexpr int N = CHUNK / W, ROWS = NDMI_COMPARED_ROWS, BYTES = NDMI_COMPARED_BYTES;
    constexpr int ROUNDS = ROWS * BYTES / CHUNK / THREADS + 1;
    using Piece = Vector<W, N>;
    alignas(CHUNK) __shared__ char rows[NDMI_ROOM_FOR_RUNS(ROWS, BYTES)],
        columns[NDMI_ROOM_FOR_RUNS(BYTES / W, ROWS * W)];
    const Tile tile(params);
    const Runs a = {params.a + tile.offset[NDMI_DST], params.down.stride[NDMI_DST],
                    tile.columns * W, INTERLEAVED ? extent_of(params.tile_columns) * W : BYTES};
    Runs b = {params.b + tile.offset[NDMI_SRC], params.along.stride[NDMI_SRC], tile.rows * W,
              ROWS * W};
    int step = INTERLEAVED ? static_cast<int>(b.step) : b.pitch();
    if (INTERLEAVED)
        b.bytes = bytes_of_columns(tile.columns, step, b.bytes);
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        if (Chunk chunk = a.chunk(round, params.row_chunks); chunk.run < tile.rows)
            chunk.stage(rows, params, NDMI_DST);
        if (Chunk chunk = b.chunk(round, params.column_chunks);
            chunk.run < (INTERLEAVED ? 1 : tile.columns))
            chunk.stage(columns, params, NDMI_SRC);
    }
    __pipeline_commit();
    await_stages(0);

    ndmi_findings found = {};
    int team = divide(THREADS, params.tile_rows),
        member = divide(static_cast<int>(threadIdx.x), params.tile_rows),
        row = threadIdx.x - member * extent_of(params.tile_rows), shift = a.start(row) % CHUNK;
#pragma unroll 1
    for (int column = member * N; column < tile.columns && row < tile.rows && member < team;
         column += team * N) {
        const char *own = rows + a.start(row) - shift + column * W;
        Piece x = shift_down(Piece::load(own), Piece::load(own + CHUNK), shift);
        Piece y = collect<W, N>(columns + b.start(0) + row * W + column * step, step);
        Bits128 left = widened(x), right = widened(equal_from((tile.columns - column) * W, x, y));
        if (differ(left, right))
            note_elements<CHUNK, W>(found, params,
                                    tile.position(params, row) + column * params.position_step,
                                    left, right);
    }
    publish(params.findings, found);
}

template <int W> auto kernel_for(const Params &params)
{
    return params.is_interleaved ? compare_kernel<W, true> : compare_kernel<W, false>;
}

} // namespace

cudaError_t ndmi_launch_compare_runs(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return start(params.unit == 1   ? kernel_for<1>(params)
                 : params.unit == 2 ? kernel_for<2>(params)
                                    : compare_kernel<4, true>,
                 params, launch, stream);
}
