/* Values for reductions that everyday numbers would make trivial, or depend on the order. */
#include "tools/verify/generator/draw.h"
#include "tools/verify/oracle/box.h"

#include <math.h>
#include <string.h>

enum { CHOICES = 64 };

typedef enum term_style {
    SMALL_TERMS,   /* 0, and now and then 1 to 3 */
    SMALL_FACTORS, /* 1, and now and then 0, 2 or 3 */
    ODD_FACTORS,   /* even ones, which wrap to 0 in the end, are rare */
    NEAR_ONE
} term_style;

static term_style style_for(int32_t dtype, term_recipe recipe)
{
    if (recipe.reduction == NDM_SUM)
        return SMALL_TERMS;
    if (facts_of(recipe.into)->class != CLASS_FLOAT)
        return ODD_FACTORS;
    return recipe.whole || facts_of(dtype)->class != CLASS_FLOAT ? SMALL_FACTORS : NEAR_ONE;
}

static double draw_magnitude(rng *r, term_style style, bool rare, int32_t dtype)
{
    static const double specials[] = {0, INFINITY, NAN, 0x1p-70, 0x1p70, 0.5, 2, 3};
    int largest = facts_of(dtype)->class == CLASS_FLOAT ? 7 : 127; /* that every such dtype holds */
    switch (style) {
    case SMALL_TERMS: return rare ? 1 + rng_below(r, 3) : 0;
    case SMALL_FACTORS: return !rare ? 1 : rng_one_in(r, 16) ? 0 : 2 + rng_below(r, 2);
    case ODD_FACTORS: return !rare ? rng_below(r, largest) | 1 : 2 * rng_below(r, 2);
    default: break;
    }
    if (rare)
        return specials[rng_below(r, sizeof specials / sizeof *specials)];
    return (double)(INT64_C(1) << 52 | (int64_t)(rng_bits(r) >> 14)) / 0x1p52;
}

/* Factors near 1 come with their reciprocals, so that a long product does not drift. */
static void draw_choices(rng *r, char (*choices)[16], int32_t dtype, term_recipe recipe, bool rare)
{
    term_style style = style_for(dtype, recipe);
    bool has_sign =
        facts_of(dtype)->class != CLASS_UNSIGNED && facts_of(recipe.into)->class != CLASS_UNSIGNED;
    double parts[2] = {0};
    for (int k = 0; k < CHOICES; k++) {
        for (int part = 0; part < 2; part++) {
            bool inverts = style == NEAR_ONE && !rare && k % 2 == 1;
            parts[part] = inverts ? 1 / parts[part] : draw_magnitude(r, style, rare, dtype);
            if (has_sign && rng_one_in(r, 2))
                parts[part] = -parts[part];
        }
        oracle_cast(dtype, choices[k], NDM_C128, parts, false);
    }
}

/* One value in so many is a rare one. Whole terms can all be, if their sums have room. */
static int draw_rarity(rng *r, term_recipe recipe)
{
    if (recipe.reduction != NDM_SUM)
        return 4 << rng_below(r, recipe.whole ? 5 : 12);
    return bytes_of(recipe.into) < 4 ? 1 << rng_below(r, 4) : 1 + rng_one_in(r, 4);
}

void draw_terms(rng *r, uint8_t *bytes, int64_t count, int32_t dtype, term_recipe recipe)
{
    bool multiplies =
        recipe.reduction == NDM_PROD || (recipe.reduction == NDM_MIN && recipe.into == NDM_BOOL);
    if (!recipe.whole && (!multiplies || rng_one_in(r, 4))) {
        draw_values(r, bytes, count, dtype);
        return;
    }
    char usual[CHOICES][16], rare[CHOICES][16];
    draw_choices(r, usual, dtype, recipe, false);
    draw_choices(r, rare, dtype, recipe, true);
    uint64_t rare_mask = (uint64_t)draw_rarity(r, recipe) - 1;
    for (int64_t k = 0, width = bytes_of(dtype); k < count; k++) {
        uint64_t dice = rng_bits(r);
        memcpy(bytes + k * width, (dice & rare_mask ? usual : rare)[(dice >> 32) % CHOICES],
               (size_t)width);
    }
}

void draw_each_value(rng *r, const ndm_view *view, term_recipe recipe)
{
    enum { VALUES = 251 };
    uint8_t choices[VALUES * 16];
    int width = bytes_of(view->dtype);
    int64_t used = rng_one_in(r, 4) ? 3 : VALUES; /* few values make ties for a min or max */
    draw_terms(r, choices, VALUES, view->dtype, recipe);
    box b = box_of(view);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b))
        memcpy(element_at(view, b.at, b.rank), choices + rng_between(r, 0, used - 1) * width,
               (size_t)width);
}
