/* Stands between a program's own objects and the allocator, and fails when a shortage says so. */
#ifndef FAULTS_HEAP_H
#define FAULTS_HEAP_H

void heap_begin_watch(void);

/* How many blocks and mappings were given during the watch, and have not been freed. */
int heap_end_watch(void);

#endif
