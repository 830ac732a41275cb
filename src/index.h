/* What the files of the indexing operations share. */
#ifndef NDMI_INDEX_H
#define NDMI_INDEX_H

#include "src/call.h"

/* The operands and the rule of a request, with the call's options. */
ndmi_indexing ndmi_describe_indexing(const ndmi_call *call, const ndmi_index_request *request);

/* A write into a host table that the worker, a device, cannot use where it lies. */
ndm_status ndmi_write_host_table(ndmi_call *call, const ndmi_index_request *request);

#endif
