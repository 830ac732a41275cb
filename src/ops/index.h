/* What the files of the indexing operations share. */
#ifndef NDMI_INDEX_H
#define NDMI_INDEX_H

#include "src/runtime/call.h"

/* With the call's options. */
void ndmi_plan_request(ndmi_index_plan *plan, const ndmi_call *call,
                       const ndmi_index_request *request);

/* A write into a host table that the worker, a device, cannot use where it lies. */
ndm_status ndmi_write_host_table(ndmi_call *call, const ndmi_index_request *request);

#endif
