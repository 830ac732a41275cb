#ifndef NDMI_TENSOR_H
#define NDMI_TENSOR_H

#include <ndmove/dlpack.h>
#include <stdatomic.h>
#include <stdbool.h>

struct ndm_tensor {
    ndm_view view;
    atomic_long references;
    atomic_bool exported;

    /* An imported tensor's owner, and the device that it named. Otherwise all zero. */
    void (*give_back)(void *owner);
    void *owner;
    int32_t dl_device_type, dl_device_id;
};

/* A tensor with one reference, and so far nothing to free. */
ndm_status ndmi_tensor_new(ndm_tensor **out, const ndm_view *view);

/* While none exists, no call needs to mark its work; see ndmi_ledger. */
bool ndmi_tensors_exist(void);

#endif
