/* The backend "late": a strict and lazy stand-in for a GPU. The host cannot touch its memory, and
 * its streams do nothing until someone waits, and then no more than was waited for. So a missing
 * wait or fence gives wrong bytes every time, where a real device would only give them on a bad
 * day.
 *
 * There is one device, which one thread uses. This header is a test's handle on it. */
#ifndef LATE_H
#define LATE_H

#include <stdbool.h>
#include <stdint.h>

enum { LATE_STREAMS = 2 };
enum { LATE_LARGEST_BLOCK = 32 }; /* a scaled cast with more values in a block takes passes */

/* A test may reset these. Bytes count when they cross, by a transfer or within a kernel. */
typedef struct late_counts {
    int64_t waits, fence_waits, allocations, pins, trims;
    int64_t bytes_up, bytes_down;
    int64_t most_bytes_held; /* of device and pinned memory together */
} late_counts;
extern late_counts late_seen;

/* Memory that has not been given back. Device memory is given back when its release is queued. */
int64_t late_device_bytes(void);
int64_t late_pinned_bytes(void);

/* If positive, each allocation or pin lowers it, and the one that takes it to 0 fails. */
extern int64_t late_countdown;

/* For ndm_set_stream. Number 0 is the default stream. */
void *late_stream(int number);
bool late_is_idle(void *stream);

/* Memory in the order of a stream, as an engine's own pool would give it. NULL on failure. */
void *late_alloc_on(void *stream, int64_t bytes);
void late_free_on(void *stream, void *memory);

/* There is one graph, until the next capture. It owns what was allocated during its own. */
void late_begin_capture(void *stream);
int64_t late_end_capture(void); /* gives the number of steps captured */
void late_replay(void *stream);

/* With every context closed: the first rule that was broken, or a leak, or NULL. Starts afresh. */
const char *late_audit(void);

#endif
