/* The fuzzer's parts. An input is read as a series of choices; once it runs out, each is 0. */
#ifndef FAULTS_FUZZ_H
#define FAULTS_FUZZ_H

#include "tools/verify/oracle/operation.h"

enum { ARENA_BYTES = 1 << 14 };

/* The only memory that views may touch. Its first half starts as zeros, which are good indices. */
extern uint8_t *arena;

/* Ends the run, for libFuzzer to keep the input. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

typedef struct input {
    const uint8_t *next, *end;
} input;

/* From 0 to count - 1, where count is at most 256. */
int choose(input *in, int count);
bool rarely(input *in);

/* Mostly small, but also negative, near a power of two, or anything. */
int64_t choose_number(input *in);

/* Mostly a good one. */
int32_t choose_dtype(input *in);
int32_t choose_rank(input *in);
void choose_extents(input *in, int32_t rank, int64_t shape[NDM_MAX_RANK]);
ndm_options choose_options(input *in);

/* Gives a view with a dtype, rank and shape its strides and data: in the arena, if it fits. */
void choose_layout(input *in, ndm_view *view);
ndm_view choose_view(input *in);

/* A pointer to anywhere. */
void *address(uint64_t bits);

/* Sets any field to anything. */
void damage(input *in, ndm_view *view);

/* These judge a view, well formed or not, without the library's help. */
bool is_well_formed(const ndm_view *view);
bool stays_in_arena(const ndm_view *view);   /* also if it is empty, or cannot be read at all */
double extent_product(const ndm_view *view); /* of those that are not 0 */

void fuzz_operation(input *in);
void fuzz_view_helpers(input *in);
void fuzz_recipe(input *in);
void fuzz_dlpack(input *in);

#endif
