/* What the files of the indexing operations share. */
#ifndef NDMI_INDEX_H
#define NDMI_INDEX_H

#include "src/runtime/call.h"

/* With the call's options. */
void ndmi_plan_request(ndmi_index_plan *plan, const ndmi_call *call,
                       const ndmi_index_request *request);

/* A write into a host table that the worker, a device, cannot use where it lies. */
ndm_status ndmi_write_host_table(ndmi_call *call, const ndmi_index_request *request);

/* The checks of a reduction's number, and of dst's dtype for it. */
ndm_status ndmi_check_reduction(int32_t reduction);
ndm_status ndmi_check_reduced_dtype(int32_t reduction, int32_t dtype);

/* An output of positions must be i32 or i64, and must hold the `largest` that it could get. */
ndm_status ndmi_check_position_dtype(const char *name, int32_t dtype);
ndm_status ndmi_check_position_range(const ndmi_operand *output, int64_t largest, int32_t base);

/* Runs a checked move, wherever its operands lie. */
ndm_status ndmi_run_move(ndmi_call *call, const ndmi_move_request *request);

/* Runs a reduction that a plain plan cannot describe, as a move. dst and the index are not empty.
 */
ndm_status ndmi_reduce_as_move(ndmi_call *call, const ndmi_index_request *request);

#endif
