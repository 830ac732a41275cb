/* Arithmetic that a fast-math flag would compile differently. */
#include "src/core/exact.h"

float probe(const float *x);
float probe(const float *x)
{
    float sum = (x[0] + x[1]) - x[1] + 0.0F;
    return x[2] != x[2] ? sum : x[3] * x[4] + x[5] / 3;
}
