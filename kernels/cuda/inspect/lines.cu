// Comparisons and digests of contiguous lines that are not aligned, in pieces of 16 bytes:
//
//     count += a[i, 1 + j] != b[i, j]                            e.g. u8 (262144, 4093)
//     sum += XXH64(leaf k of the bytes of a[i, 1 + j], k)
#include "kernels/cuda/inspect/findings.cuh"

namespace
{

using Bytes = Vector<1, CHUNK>;
using Piece = Shifted<1, CHUNK>;

// Whether the chunks of a piece surely lie within the array.
template <class Int> NDMI_DEVICE_INLINE bool is_inside(const Params &params, int role, Int offset)
{
    const char *array = role == NDMI_DST ? params.a : params.b;
    return offset >= static_cast<Int>(params.begin[role] - array) + CHUNK &&
           offset <= static_cast<Int>(params.end[role] - array) - 2 * CHUNK;
}

// The calculator counts pieces, and its NDMI_INDEX is how many bytes into its line each one starts.
template <class Calculator>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 4) compare_kernel(const __grid_constant__ Params params)
{
    constexpr int U = NDMI_COMPARED_PIECES;
    using Int = Whole<Calculator>;
    const Items<U, NDMI_ROLES, Int> items(calculator_of<Calculator>(params));
    Piece piece[U][2] = {};
    int bytes[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
        bytes[u] = static_cast<int>(
            min(static_cast<Int>(params.line_bytes) - items.offset[u][NDMI_INDEX], Int{CHUNK}));
#pragma unroll
        for (int role = NDMI_DST; role <= NDMI_SRC; role++) {
            const char *address = (role == NDMI_DST ? params.a : params.b) + items.offset[u][role];
            if (is_inside(params, role, items.offset[u][role]))
                piece[u][role].fetch(address, bytes[u]);
            else
                piece[u][role].fetch_part(address, 0, bytes[u]);
        }
    }
    ndmi_findings found = {};
#pragma unroll
    for (int u = 0; u < U; u++) {
        const Bytes x = piece[u][NDMI_DST].get(), y = piece[u][NDMI_SRC].get();
        const Bits128 left = widened(x), right = widened(equal_from(bytes[u], x, y));
        if (differ(left, right) && items.exists(u))
            note_unit<CHUNK>(found, params, items.offset[u][NDMI_POSITION], left, right);
    }
    publish(params.findings, found);
}

// The calculator counts bytes, and its NDMI_INDEX is their place in the line. A block collects a
// leaf for each of its threads.
template <class Calculator>
__global__ void NDMI_LAUNCH_BOUNDS(NDMI_DIGEST_THREADS, 6)
    digest_kernel(const __grid_constant__ Params params)
{
    using Int = Whole<Calculator>;
    constexpr int BLOCK = NDMI_DIGEST_THREADS, ROUNDS = NDMI_LEAF_BYTES / CHUNK, U = 4;
    alignas(CHUNK) __shared__ char leaves[BLOCK][NDMI_LEAF_BYTES + CHUNK]; // apart, for the banks
    const auto &calc = calculator_of<Calculator>(params);
    Int origin = static_cast<Int>(blockIdx.x) * (BLOCK * NDMI_LEAF_BYTES);
    auto start_of = [&](int round) {
        return origin + (round * BLOCK + static_cast<int>(threadIdx.x)) * CHUNK;
    };
    auto place_of = [&](int round) {
        return &leaves[round * (BLOCK / ROUNDS) + threadIdx.x / ROUNDS]
                      [threadIdx.x % ROUNDS * CHUNK];
    };
    uint32_t missed = 0; // the rounds whose piece is not within one line and the array
#pragma unroll 1
    for (int round = 0; round < ROUNDS; round += U) {
        Int number[U], offset[U][1] = {};
#pragma unroll
        for (int u = 0; u < U; u++)
            number[u] = min(start_of(round + u), calc.count - 1);
        add_offsets(calc, 0, number, offset);
        Piece piece[U] = {};
#pragma unroll
        for (int u = 0; u < U; u++) {
            if (Int start = start_of(round + u);
                !wraps(calc.axis[0], min(start, calc.count - 1), CHUNK - 1) &&
                is_inside(params, NDMI_DST, offset[u][0]))
                piece[u].fetch(params.a + offset[u][0]);
            else if (start < calc.count)
                missed |= 1U << (round + u);
        }
#pragma unroll
        for (int u = 0; u < U; u++)
            piece[u].get().store(place_of(round + u));
    }
#pragma unroll 1
    for (; missed; missed &= missed - 1) {
        int round = __ffs(static_cast<int>(missed)) - 1;
        Int start = start_of(round);
        int bytes = static_cast<int>(min(calc.count - start, Int{CHUNK}));
        Int number[2] = {start, start + bytes - 1}, offset[2][NDMI_INDEX + 1] = {};
        add_offsets(calc, 0, number, offset);
        int in_line = static_cast<int>(
            min(static_cast<Int>(params.line_bytes) - offset[0][NDMI_INDEX], Int{CHUNK}));
        Int own = offset[0][NDMI_DST], next = offset[1][NDMI_DST] - (bytes - 1);
        Piece head, tail; // from this line and the next, each in its place
        if (is_inside(params, NDMI_DST, own) && is_inside(params, NDMI_DST, next)) {
            head.fetch(params.a + own, in_line);
            tail.fetch(params.a + next);
        } else {
            head.fetch_part(params.a + own, 0, in_line);
            tail.fetch_part(params.a + next, in_line, bytes);
        }
        equal_from(in_line, tail.get(), head.get()).store(place_of(round));
    }
    __syncthreads();
    uint64_t hash = 0;
    if (Int start = origin + static_cast<int>(threadIdx.x) * NDMI_LEAF_BYTES; start < calc.count)
        hash = ndmi_xxh64(leaves[threadIdx.x],
                          static_cast<int>(min(calc.count - start, Int{NDMI_LEAF_BYTES})),
                          start / NDMI_LEAF_BYTES);
    add_hashes(params.findings, hash);
}

template <class Calculator> auto kernel_for(const Params &params)
{
    return params.b ? compare_kernel<Calculator> : digest_kernel<Calculator>;
}

} // namespace

cudaError_t ndmi_launch_inspect_lines(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return start(params.fits32 ? kernel_for<ndmi_calculator32>(params)
                               : kernel_for<ndmi_index_calculator>(params),
                 params, launch, stream);
}
