/* The limit that Linux's control groups put on a process's CPU time. */
#ifndef NDMI_QUOTA_H
#define NDMI_QUOTA_H

/* How many cores the process may keep busy without being throttled: at least 1, and INT_MAX if
 * nothing limits it. `process` is its folder, "/proc/self". */
int ndmi_quota_cores(const char *process);

#endif
