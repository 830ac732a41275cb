/* Casts against the oracle: every value of the short dtypes, and every boundary of the long ones.
 */
#include "tests/unit/suite.h"

#include <inttypes.h>
#include <string.h>

/* Bit patterns of one part. */
typedef struct patterns {
    int32_t part;
    int64_t count;
    uint64_t *bits;
} patterns;

enum { MAX_PATTERNS = 1 << 20 };

static void expect_casts(const patterns *p, int32_t from, int32_t to)
{
    static char in[MAX_PATTERNS * 16], want[MAX_PATTERNS * 16], got[MAX_PATTERNS * 16];
    int64_t count = p->count, parts = facts_of(from)->parts, part_bytes = bytes_of(p->part),
            width = bytes_of(to);
    for (int64_t k = 0; k < count * parts; k++) /* imaginary parts take the list backwards */
        write_bits(in + k * part_bytes, (int)part_bytes,
                   p->bits[k % parts ? count - 1 - k / parts : k / parts]);
    ndm_view src, dst;
    OK(ndm_alloc(ctx, &src, from, 1, &count));
    OK(ndm_alloc(ctx, &dst, to, 1, &count));
    OK(ndm_copy(ctx, &src, host_array(in, from, 1, &count), NULL));
    for (int saturate = 0; saturate < 2; saturate++) {
        OK(ndm_copy(ctx, &dst, &src, &(ndm_options){.flags = saturate ? NDM_SATURATE : 0}));
        OK(ndm_copy(ctx, host_array(got, to, 1, &count), &dst, NULL));
        for (int64_t k = 0; k < count; k++) {
            oracle_cast(to, want + k * width, from, in + k * bytes_of(from), saturate);
            if (memcmp(got + k * width, want + k * width, (size_t)width) != 0)
                ck_abort_msg("%s %" PRIX64 " to %s%s gave %" PRIX64 ", expected %" PRIX64,
                             ndm_dtype_name(from), p->bits[k], ndm_dtype_name(to),
                             saturate ? ", saturating," : "",
                             read_bits(got + k * width, facts_of(to)->part_bytes),
                             read_bits(want + k * width, facts_of(to)->part_bytes));
        }
    }
    ndm_free(ctx, &src);
    ndm_free(ctx, &dst);
}

START_TEST(every_value_of_8_and_16_bits)
{
    patterns p = {.bits = scratch(8 << 16)};
    for (uint64_t bits = 0; bits < 1 << 16; bits++)
        p.bits[bits] = bits;
    for (p.part = NDM_BOOL; p.part <= NDM_C128; p.part++) {
        if (bytes_of(p.part) > 2)
            continue;
        p.count = INT64_C(1) << (8 * bytes_of(p.part));
        for (int32_t to = NDM_BOOL; to <= NDM_C128; to++)
            expect_casts(&p, p.part, to);
    }
}
END_TEST

/* Adds a value and its neighbours on both sides, with both signs. */
static void add_around(patterns *p, double value)
{
    uint64_t bits = 0, sign = UINT64_C(1) << (8 * bytes_of(p->part) - 1);
    oracle_cast(p->part, &bits, NDM_F64, &value, false);
    for (uint64_t near = bits - 1; near != bits + 2; near++) {
        p->bits[p->count++] = near;
        p->bits[p->count++] = facts_of(p->part)->class == CLASS_FLOAT ? near ^ sign : 0 - near;
    }
}

/* Each finite value of a narrow float, and the point halfway to the next. */
static void add_boundaries(patterns *p, int32_t narrow)
{
    double value = 0, step = 0;
    for (uint64_t code = 1;; code++) {
        double next = 0;
        oracle_cast(NDM_F64, &next, narrow, &code, false);
        bool past_the_end = !(next < 1e300);
        step = past_the_end ? step : next - value;
        add_around(p, value);
        add_around(p, value + step / 2);
        if (past_the_end)
            return;
        value = next;
    }
}

START_TEST(every_rounding_boundary_of_the_narrow_floats)
{
    patterns p = {.bits = scratch((int64_t)8 * MAX_PATTERNS)};
    for (int32_t from = NDM_BOOL; from <= NDM_C128; from++) {
        p.part = facts_of(from)->part;
        for (int32_t to = NDM_F8E4M3; to <= NDM_BF16 && bytes_of(from) > 2; to++) {
            p.count = 0;
            add_boundaries(&p, to);
            expect_casts(&p, from, to);
        }
    }
}
END_TEST

/* Powers of two end every integer range and every binade. Beside each lie the ties of f32 and f64.
 */
START_TEST(every_power_of_two_to_every_dtype)
{
    static const double factors[] = {1, 1 + 0x1p-24, 1 + 0x3p-24, 2 - 0x1p-24, 1.5};
    patterns p = {.bits = scratch((int64_t)8 * MAX_PATTERNS)};
    for (int32_t from = NDM_BOOL; from <= NDM_C128; from++) {
        p.part = facts_of(from)->part;
        p.count = 0;
        for (uint64_t field = 0; field <= 0x7FF; field++) {
            double power = 0;
            memcpy(&power, &(uint64_t){field << 52}, sizeof power);
            for (int k = 0; k < LENGTH(factors); k++)
                add_around(&p, power * factors[k]);
        }
        for (int top = 54; top < 64; top++)
            for (uint64_t odd = 1; odd < 8; odd++)
                p.bits[p.count++] = (UINT64_C(1) << top) + (odd << (top - 54));
        for (int32_t to = NDM_BOOL; to <= NDM_C128 && bytes_of(from) > 2; to++)
            expect_casts(&p, from, to);
    }
}
END_TEST

void cast_tests(void)
{
    run_on_each_backend(every_value_of_8_and_16_bits);
    run_on_each_backend(every_rounding_boundary_of_the_narrow_floats);
    run_on_each_backend(every_power_of_two_to_every_dtype);
}
