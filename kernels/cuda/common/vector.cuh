// Elements and short vectors in registers, and their way to and from memory.
#pragma once

#include <cstdint>
#include <type_traits>

#define NDMI_DEVICE_INLINE __device__ __forceinline__

struct alignas(16) Bits128 {
    uint64_t real, imaginary;
};

// An element of W bytes in registers, zero-extended.
template <int W>
using Bits = std::conditional_t<W == 16, Bits128, std::conditional_t<W == 8, uint64_t, uint32_t>>;

// The type that moves W aligned bytes in one instruction.
template <int W>
using Stored = std::conditional_t<W == 1, uint8_t, std::conditional_t<W == 2, uint16_t, Bits<W>>>;

template <int W> NDMI_DEVICE_INLINE Bits<W> load_aligned(const char *address)
{
    return *reinterpret_cast<const Stored<W> *>(address);
}

template <int W> NDMI_DEVICE_INLINE void store_aligned(char *address, Bits<W> bits)
{
    *reinterpret_cast<Stored<W> *>(address) = static_cast<Stored<W>>(bits);
}

template <int W> NDMI_DEVICE_INLINE int misalignment(const void *address)
{
    return static_cast<int>(reinterpret_cast<uintptr_t>(address) % W);
}

// These two allow for a complex number that is aligned only to its parts.
template <int W> NDMI_DEVICE_INLINE Bits<W> load_element(const char *address)
{
    if constexpr (W == 16) {
        if (misalignment<W>(address))
            return {load_aligned<8>(address), load_aligned<8>(address + 8)};
    } else if constexpr (W == 8) {
        if (misalignment<W>(address))
            return load_aligned<4>(address) | uint64_t{load_aligned<4>(address + 4)} << 32;
    }
    return load_aligned<W>(address);
}

template <int W> NDMI_DEVICE_INLINE void store_element(char *address, Bits<W> bits)
{
    if constexpr (W >= 8) {
        if (misalignment<W>(address)) {
            // volatile, or the compiler may join the halves with the aligned store below.
            auto *parts = reinterpret_cast<volatile Stored<W / 2> *>(address);
            if constexpr (W == 16) {
                parts[0] = bits.real;
                parts[1] = bits.imaginary;
            } else {
                parts[0] = static_cast<uint32_t>(bits);
                parts[1] = static_cast<uint32_t>(bits >> 32);
            }
            return;
        }
    }
    store_aligned<W>(address, bits);
}

// N elements of W bytes, packed as in memory. Indices must be known at compile time.
template <int W, int N> struct Vector {
    static constexpr int bytes = W * N, words = (bytes + 3) / 4;
    uint32_t word[words];

    static NDMI_DEVICE_INLINE Vector load(const char *address)
    {
        if constexpr (bytes == 16) {
            uint4 quad = *reinterpret_cast<const uint4 *>(address);
            return {{quad.x, quad.y, quad.z, quad.w}};
        } else if constexpr (bytes == 8) {
            uint2 pair = *reinterpret_cast<const uint2 *>(address);
            return {{pair.x, pair.y}};
        } else {
            return {{load_aligned<bytes>(address)}};
        }
    }

    NDMI_DEVICE_INLINE void store(char *address) const
    {
        if constexpr (bytes == 16)
            *reinterpret_cast<uint4 *>(address) = uint4{word[0], word[1], word[2], word[3]};
        else if constexpr (bytes == 8)
            *reinterpret_cast<uint2 *>(address) = uint2{word[0], word[1]};
        else
            store_aligned<bytes>(address, word[0]);
    }

    NDMI_DEVICE_INLINE uint64_t pair(int k) const
    {
        return word[2 * k] | uint64_t{word[2 * k + 1]} << 32;
    }

    NDMI_DEVICE_INLINE Bits<W> operator[](int k) const
    {
        if constexpr (W == 16)
            return {pair(0), pair(1)};
        else if constexpr (W == 8)
            return pair(k);
        else if constexpr (W == 4)
            return word[k];
        else if constexpr (W == 2)
            return __byte_perm(word[k / 2], 0, k % 2 ? 0x4432 : 0x4410);
        else
            return __byte_perm(word[k / 4], 0, 0x4440 + k % 4);
    }

    // Ignores the elements' bits above their width.
    static NDMI_DEVICE_INLINE Vector pack(const Bits<W> (&element)[N])
    {
        Vector out;
#pragma unroll
        for (int k = 0; k < words; k++) {
            if constexpr (W == 16)
                out.word[k] = static_cast<uint32_t>(
                    (k < 2 ? element[0].real : element[0].imaginary) >> (k % 2 * 32));
            else if constexpr (W == 8)
                out.word[k] = static_cast<uint32_t>(element[k / 2] >> (k % 2 * 32));
            else if constexpr (W == 4 || N == 1)
                out.word[k] = element[k];
            else if constexpr (W == 2)
                out.word[k] = __byte_perm(element[2 * k], element[2 * k + 1], 0x5410);
            else if constexpr (N == 2)
                out.word[k] = __byte_perm(element[0], element[1], 0x40);
            else
                out.word[k] =
                    __byte_perm(__byte_perm(element[4 * k], element[4 * k + 1], 0x40),
                                __byte_perm(element[4 * k + 2], element[4 * k + 3], 0x40), 0x5410);
        }
        return out;
    }

    // These two touch only elements first .. last-1, for the ends of a run.
    static NDMI_DEVICE_INLINE Vector load_part(const char *address, int first, int last)
    {
        Bits<W> element[N];
#pragma unroll
        for (int k = 0; k < N; k++)
            element[k] = k >= first && k < last ? load_aligned<W>(address + k * W) : Bits<W>{};
        return pack(element);
    }

    NDMI_DEVICE_INLINE void store_part(char *address, int first, int last) const
    {
#pragma unroll
        for (int k = 0; k < N; k++)
            if (k >= first && k < last)
                store_aligned<W>(address + k * W, (*this)[k]);
    }
};

// Element j of column k is element k of row j. Narrow elements turn in squares of whole words.
template <int W, int N, int M>
NDMI_DEVICE_INLINE void transpose(const Vector<W, N> (&row)[M], Vector<W, M> (&column)[N])
{
    if constexpr (W < 4 && W * N % 4 == 0 && W * M % 4 == 0) {
        constexpr int SIDE = 4 / W;
#pragma unroll
        for (int j = 0; j < M; j += SIDE) {
#pragma unroll
            for (int half = 0; half < W * N / 2; half++) {
                auto halves = [&](int at) {
                    return __byte_perm(row[at].word[half / 2], row[at + 1].word[half / 2],
                                       half % 2 ? 0x7632 : 0x5410);
                };
                if constexpr (W == 2) {
                    column[half].word[j / SIDE] = halves(j);
                } else {
                    uint32_t top = halves(j), bottom = halves(j + 2);
                    column[2 * half].word[j / SIDE] = __byte_perm(top, bottom, 0x6420);
                    column[2 * half + 1].word[j / SIDE] = __byte_perm(top, bottom, 0x7531);
                }
            }
        }
    } else {
#pragma unroll
        for (int k = 0; k < N; k++) {
            Bits<W> element[M];
#pragma unroll
            for (int j = 0; j < M; j++)
                element[j] = row[j][k];
            column[k] = Vector<W, M>::pack(element);
        }
    }
}

// The vector that starts `shift` bytes into `low`, and runs on into `high`.
template <int W, int N>
NDMI_DEVICE_INLINE Vector<W, N> shift_down(const Vector<W, N> &low, const Vector<W, N> &high,
                                           int shift)
{
    constexpr int words = Vector<W, N>::words;
    uint32_t word[2 * words];
#pragma unroll
    for (int k = 0; k < words; k++) {
        word[k] = low.word[k];
        word[words + k] = high.word[k];
    }
#pragma unroll
    for (int step = words / 2; step >= 1 && 4 * step >= W; step /= 2) {
#pragma unroll
        for (int k = 0; k < words + words / 2; k++) // a bound that needs `step` would not unroll
            word[k] = k < words + step && shift & 4 * step ? word[k + step] : word[k];
    }
    Vector<W, N> out;
#pragma unroll
    for (int k = 0; k < words; k++)
        out.word[k] = W < 4 ? __funnelshift_r(word[k], word[k + 1], 8 * shift) : word[k];
    if (W * N == 2) // half a word
        out.word[0] = (word[0] | word[1] << 16) >> 8 * shift;
    return out;
}

// A vector at any element. Its loads are started first and used later, so that several are under
// way.
template <int W, int N> struct Shifted {
    using Aligned = Vector<W, N>;
    Aligned low = {}, high = {};
    int shift = 0;

    // Reads each aligned vector that has any of the first `bytes`.
    NDMI_DEVICE_INLINE void fetch(const char *address, int bytes = Aligned::bytes)
    {
        shift = N > 1 ? misalignment<Aligned::bytes>(address) : 0;
        low = Aligned::load(address - shift);
        if (shift + bytes > Aligned::bytes)
            high = Aligned::load(address - shift + Aligned::bytes);
    }

    // For the ends of an array. Reads only elements first .. last-1.
    NDMI_DEVICE_INLINE void fetch_part(const char *address, int first, int last)
    {
        low = Aligned::load_part(address, first, last);
        shift = 0;
    }

    NDMI_DEVICE_INLINE Aligned get() const { return shift_down(low, high, shift); }
};

// For addresses that were read from memory, which the compiler cannot know to be global.
template <int W> NDMI_DEVICE_INLINE Bits<W> load_global(const char *address)
{
    __builtin_assume(__isGlobal(address));
    return load_aligned<W>(address);
}

template <int W, int N> NDMI_DEVICE_INLINE Vector<W, N> load_global(const char *address)
{
    __builtin_assume(__isGlobal(address));
    return Vector<W, N>::load(address);
}

template <int W, int N> NDMI_DEVICE_INLINE void store_global(char *address, Vector<W, N> vector)
{
    __builtin_assume(__isGlobal(address));
    vector.store(address);
}
