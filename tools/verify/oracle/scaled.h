/* The arithmetic of scaled casts, of which the generator needs some to aim at ties. */
#ifndef CONFORMANCE_SCALED_H
#define CONFORMANCE_SCALED_H

#include "tools/verify/oracle/blocks.h"

/* An element of any real dtype but f4e2m1x2, cast to f32. */
float oracle_load(int32_t dtype, const void *element);

/* The value of a code's bits: four of them for f4e2m1x2. */
float oracle_code_value(int32_t dtype, unsigned bits);

/* M, the largest value of a code. */
float oracle_largest_code(int32_t dtype);

/* The call's tensor scale, or 1. */
float oracle_tensor_scale_of(const op_call *call);

/* Stores the scale of a block whose largest magnitude is `peak`, which may be NaN or infinite. */
void oracle_store_scale(const op_call *call, void *scale, float peak);

#endif
