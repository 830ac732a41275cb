/* Small integer helpers for planners and backends. */
#ifndef NDMI_ARITH_H
#define NDMI_ARITH_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define NDMI_LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t ndmi_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t ndmi_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ndmi_abs(int64_t a) { return a < 0 ? -a : a; }

/* For a >= 0 and b > 0. */
static inline int64_t ndmi_ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }
static inline int64_t ndmi_round_up(int64_t a, int64_t b) { return ndmi_ceil_div(a, b) * b; }

/* For a, b >= 0. Stops at INT64_MAX, a size that no allocation gets. */
static inline int64_t ndmi_product(int64_t a, int64_t b)
{
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline uint64_t ndmi_gcd(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static inline int ndmi_bit_length(uint64_t a) { return a ? 64 - __builtin_clzll(a) : 0; }

/* For n < 2^63, n / extent is (2 * n * magic) >> (64 + ceil(log2(extent))). */
static inline uint64_t ndmi_magic_of(int64_t extent)
{
    __extension__ typedef unsigned __int128 wide;
    if ((extent & (extent - 1)) == 0) /* spares small calls the division */
        return (UINT64_C(1) << 63) + 1;
    return (uint64_t)(((wide)1 << (63 + ndmi_bit_length((uint64_t)extent - 1))) /
                      (uint64_t)extent) +
           1;
}

/* The largest power of two that divides `bits`, up to `most`, itself a power of two. OR several
 * addresses and strides together to get the alignment that they share. */
static inline int64_t ndmi_alignment(uint64_t bits, int64_t most)
{
    bits |= (uint64_t)most;
    return (int64_t)(bits & (~bits + 1));
}

/* Up to 9 digits fit 32 bits, and up to 18 fit 64. Any other text, such as none, gives -1. */
static inline int64_t ndmi_parse_digits(const char *text, size_t most_digits)
{
    size_t digits = strspn(text, "0123456789");
    return digits == 0 || digits > most_digits || text[digits] ? -1 : strtoll(text, NULL, 10);
}

#endif
