/* Refuses a compiler whose arithmetic would change results. configure compiles this too. */
#ifndef NDMI_EXACT_H
#define NDMI_EXACT_H

#if __FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16
#error "ndmove's results are exact: build it without -mfpmath=387"
#endif

_Static_assert(sizeof 1.0 == sizeof(double),
               "ndmove's results are exact: build it without -fsingle-precision-constant");

#endif
