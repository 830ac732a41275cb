/* What the parameters of gathers and scatters share. src/plan/index.h explains the words. */
#ifndef NDMI_CUDA_INDEX_PARAMS_H
#define NDMI_CUDA_INDEX_PARAMS_H

#include "kernels/cuda/common/params.h"
#include "src/core/index_rule.h"

/* In device memory, zero while no index has been bad. */
typedef struct ndmi_fault_race {
    unsigned long long call;              /* the first to have met a bad index */
    unsigned long long inverted_position; /* ~ the least bad position in that call */
    unsigned int lock;
} ndmi_fault_race;

enum ndmi_fault_state { NDMI_NO_FAULT, NDMI_FAULT_OPEN, NDMI_FAULT_SEALED };

/* In pinned memory, where the host reads it without a transfer. */
typedef struct ndmi_fault_report {
    /* An open report may change until its call ends. */
    enum ndmi_fault_state state;
    ndmi_index_fault fault;
} ndmi_fault_report;

typedef struct ndmi_fault_log {
    unsigned long long call; /* never 0 */
    ndmi_fault_race *race;
    ndmi_fault_report *report;
} ndmi_fault_log;

/* A block has a thread for each of so few entries. */
enum { NDMI_FEW_ENTRIES = NDMI_THREADS };

/* One thread can go through an index of so few values in milliseconds, and find its first bad one
 * alone. */
enum { NDMI_FEW_VALUES = 1 << 14 };

typedef struct ndmi_index_source {
    const char *data;
    ndmi_index_rule rule;
    ndmi_fault_log log;
    /* If not NULL, set by a scatter's first kernel, so that the later ones write nothing. */
    uint32_t *any_bad;
    int32_t few_values; /* how many it has, if up to NDMI_FEW_VALUES; otherwise 0 */
} ndmi_index_source;

typedef struct ndmi_index_operands {
    char *dst;
    const char *src;
    int64_t table_stride;
    bool scatters;
    ndmi_cast cast;
    ndmi_index_source index;
} ndmi_index_operands;

/* A check leaves a byte for each of its blocks, and zeros for the rest, so that nothing needs
 * clearing before it. A warp reads them all in one load. */
enum { NDMI_VERDICTS = 16 * NDMI_WARP };

/* As the call's first kernel, it can also fill some scratch with a pattern, 16 bytes at a time. */
typedef struct ndmi_check_params {
    ndmi_index_source index;
    uint8_t *verdicts; /* may be NULL */
    char *filled;
    int64_t filled_bytes;
    uint64_t pattern;
    ndmi_index_calculator calc;
} ndmi_check_params;
enum { NDMI_CHECK_UNROLL = 8 };

#endif
