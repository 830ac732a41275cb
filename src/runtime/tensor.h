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
    bool is_managed;

    struct ndm_tensor *next_deferred;
};

/* A tensor with one reference, and so far nothing to free. */
ndm_status ndmi_tensor_new(ndm_tensor **out, const ndm_view *view);

/* While none exists, no call needs to mark its work; see ndmi_tracker. */
bool ndmi_tensors_exist(void);

/* A tensor is deferred if its last reference is gone, but only a wait for the whole device can tell
 * that its memory is out of use. The last two make that wait and call deleters, so their caller
 * must hold no lock. */
bool ndmi_deferred_tensors_exist(void);
void ndmi_free_deferred_tensors(int32_t device);
void ndmi_bound_deferred_tensors(void);

#endif
