// Comparisons and digests of contiguous lines that are not aligned, in pieces of 16 bytes:
//
//     count += a[i, 1 + j] != b[i, j]                            e.g. u8 (262144, 4093)
//     sum += XXH64(leaf k of the bytes of a[i, 1 + j], k)
#include "kernels/cuda/inspect/findings.cuh"

namespace
{

using Bytes = Vector<1, CHUNK>;

// Its loads are started first and used later, so that several are under way.
struct Piece {
    Bytes low, high;
    int shift;

    // No chunk is read that has none of the first `bytes`.
    NDMI_DEVICE_INLINE void fetch(const char *address, int bytes)
    {
        shift = misalignment<CHUNK>(address);
        low = Bytes::load(address - shift);
        if (shift + bytes > CHUNK)
            high = Bytes::load(address - shift + CHUNK);
    }

    NDMI_DEVICE_INLINE Bytes bytes() const { return shift_down(low, high, shift); }
};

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
            min(static_cast<Int>(params.columns) - items.offset[u][NDMI_INDEX], Int{CHUNK}));
#pragma unroll
        for (int role = NDMI_DST; role <= NDMI_SRC; role++) {
            const char *address = (role == NDMI_DST ? params.a : params.b) + items.offset[u][role];
            if (is_inside(params, role, items.offset[u][role]))
                piece[u][role].fetch(address, bytes[u]);
            else
                piece[u][role].low = Bytes::load_part(address, 0, bytes[u]);
        }
    }
    ndmi_findings found = {};
#pragma unroll
    for (int u = 0; u < U; u++) {
        const Bytes x = piece[u][NDMI_DST].bytes(), y = piece[u][NDMI_SRC].bytes();
        const Bits128 left = widened(x), right = widened(equal_from(bytes[u], x, y));
        if (differ(left, right) && items.exists(u))
            note_unit<CHUNK>(found, params, items.offset[u][NDMI_POSITION], left, right);
    }
    if (__syncthreads_or(found.sum > 0))
        publish<THREADS>(params.findings, found);
}

// The calculator counts bytes. A block collects a leaf for each of its threads.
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
                piece[u].fetch(params.a + offset[u][0], CHUNK);
            else if (start < calc.count)
                missed |= 1U << (round + u);
        }
#pragma unroll
        for (int u = 0; u < U; u++)
            piece[u].bytes().store(place_of(round + u));
    }
#pragma unroll 1
    for (; missed; missed &= missed - 1) {
        int round = __ffs(static_cast<int>(missed)) - 1;
        Int start = start_of(round), line = static_cast<Int>(params.columns);
        int bytes = static_cast<int>(min(calc.count - start, Int{CHUNK}));
        int in_line = static_cast<int>(min(line - start % line, Int{CHUNK}));
        Int number[2] = {start, start + bytes - 1}, offset[2][1] = {};
        add_offsets(calc, 0, number, offset);
        Bits<1> byte[CHUNK];
#pragma unroll
        for (int k = 0; k < CHUNK; k++)
            byte[k] = load_aligned<1>(
                params.a + (k < in_line ? offset[0][0] + k : offset[1][0] - max(bytes - 1 - k, 0)));
        Bytes::pack(byte).store(place_of(round));
    }
    __syncthreads();
    ndmi_findings found = {};
    if (Int start = origin + static_cast<int>(threadIdx.x) * NDMI_LEAF_BYTES; start < calc.count)
        found.sum = ndmi_xxh64(leaves[threadIdx.x],
                               static_cast<int>(min(calc.count - start, Int{NDMI_LEAF_BYTES})),
                               start / NDMI_LEAF_BYTES);
    publish<BLOCK>(params.findings, found);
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
