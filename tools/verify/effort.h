/* What a backend must have done itself, so that a case cannot pass on another backend's work. */
#ifndef CONFORMANCE_EFFORT_H
#define CONFORMANCE_EFFORT_H

#include "tools/verify/oracle/case.h"

typedef enum effort { NO_EFFORT, A_TRANSFER, A_KERNEL } effort;

/* This replaces the case's last call; see case_call. */
effort least_effort(const test_case *c, bool on_gpu);

#endif
