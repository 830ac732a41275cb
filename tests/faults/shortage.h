/* Fails one allocation, of those that ask. For one thread. Problems are as in tap.h. */
#ifndef FAULTS_SHORTAGE_H
#define FAULTS_SHORTAGE_H

#include "tools/verify/oracle/case.h"

/* Lets `granted` allocations through, and fails the next one. */
void shortage_begin(int granted);

/* For an allocator: whether this is the allocation to fail. */
bool shortage_strikes(void);

/* Whether an allocation was failed. */
bool shortage_end(void);

/* A refusal must be NDM_ERR_MEMORY, say so, and have a cause. */
const char *check_refusal(ndm_status status, bool struck);

/* Runs a case under a shortage. It must give the right result, or else be refused with nothing
 * written and give the right result when it is called again. */
const char *run_case_short(ndm_context *ctx, const test_case *c, int granted, bool *struck);

#endif
