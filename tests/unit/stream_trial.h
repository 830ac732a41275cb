/* A trial is one operation on three arrays of one shape. Operands are produced and read back by the
 * CUDA runtime, and the CPU backend gives the answers. */
#ifndef TESTS_STREAM_TRIAL_H
#define TESTS_STREAM_TRIAL_H

#include "tests/unit/stream_work.h"

#ifdef HAVE_CUDA

enum { ARRAYS = 3, SUBJECTS = 12, MAX_TRIALS = 2 * SUBJECTS };

typedef struct subject {
    const char *name;
    op_kind kind;
    ndm_status (*invoke)(ndm_context *, const op_call *);
} subject;

/* One for each operation. */
extern const subject subjects[];

/* The starts are the first four entries of the index. */
ndm_status invoke_window(ndm_context *context, const op_call *call);

/* A small call has at most 256 indices. An overlapping one is large, and reads its destination. */
typedef enum trial_size { SMALL, LARGE, OVERLAPPING, TRIAL_SIZES } trial_size;
typedef enum placement { ON_DEVICE, PINNED_INPUTS, PINNED_OUTPUT, PLACEMENTS } placement;

typedef struct trial {
    const subject *subject;
    trial_size size;
    int64_t rows, columns;  /* of an operand; its array has one row more */
    ndm_view live[ARRAYS];  /* bytes, where the call finds its arrays */
    ndm_view image[ARRAYS]; /* the same on the host, for the CPU */
    char *staged;           /* a copy of the image on the GPU */
    char title[80];
} trial;

/* The memory for MAX_TRIALS trials at a time. */
typedef struct arena {
    ndm_view *device, *staged, *image, pinned;
} arena;

arena *open_arena(void);
void close_arena(arena *a);

/* The slot picks the subject, and the trial's part of the arena. */
trial *new_trial(const arena *a, int slot, trial_size size, placement where);

/* Gives the image values and indices that no earlier trial had. */
void draw(const trial *t);

/* Copies the image to the GPU, but not yet to the operands. */
void stage(const trial *t);

/* Makes, draws and stages a trial in each of the first `count` slots. */
void stage_trials(trial **trials, int count, const arena *a, trial_size size, placement where);

/* The operands get what was staged only when the stream comes to it. */
void produce(const trial *t, cudaStream_t stream);

/* `arrays` is t->live or t->image. */
ndm_status invoke(ndm_context *context, const trial *t, const ndm_view *arrays, uint32_t flags);

/* Invokes on `ctx` and the live arrays, with NDM_ASYNC. */
void enqueue(const trial *t);

void expect_trial_status(const trial *t, ndm_status got, ndm_status want);

/* The live arrays equal the image: as it is, or once the CPU has run the trial on it. */
void expect_image(const trial *t);
void expect_what_the_cpu_gives(const trial *t, ndm_status status);

#endif

#endif
