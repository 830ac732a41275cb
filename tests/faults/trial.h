/* A conformance case whose call may be made to fail. Problems are as in tap.h. */
#ifndef FAULTS_TRIAL_H
#define FAULTS_TRIAL_H

#include "tools/verify/oracle/case.h"

typedef struct trial {
    ndm_context *ctx;
    const test_case *c;
    ndm_view buffer[OPERANDS]; /* on the GPU, pinned or pageable, as the case says */
    op_call call;
} trial;

/* trial_end must follow, whatever the outcome. */
const char *trial_begin(trial *t, ndm_context *ctx, const test_case *c);
void trial_end(trial *t);

/* Makes the call and waits for it. The status may be a deferred one. */
ndm_status trial_call(const trial *t);

const char *trial_check_untouched(const trial *t);
const char *trial_check_result(const trial *t, ndm_status status);

#endif
