/* TAP output for the programs in this folder. */
#ifndef FAULTS_TAP_H
#define FAULTS_TAP_H

#include <ndmove/ndmove.h>

/* A problem is a text, or NULL for none. This one lasts until the thread formats another. */
const char *problem(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

void tap_report(const char *backend, const char *title, const char *found);
void tap_skip(const char *backend, const char *title, const char *reason);

/* NULL once it has reported a failure, or a skip: that is for a missing GPU, unless NDM_REQUIRE_GPU
 * is set. */
ndm_context *tap_open(const char *backend, const char *title);

/* Prints the plan, and gives the exit status. */
int tap_finish(void);

#endif
