/* Reads Fortran's C descriptors for ndmove.f90. Their layout is each compiler's own, so this file
 * is compiled with that compiler's header, and is no part of libndmove. */
#ifndef NDM_FORTRAN_BINDING_H
#define NDM_FORTRAN_BINDING_H <ISO_Fortran_binding.h>
#endif
#include NDM_FORTRAN_BINDING_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_RANK = 31 }; /* Intel's limit; the standard's is 15 */
_Static_assert(CFI_MAX_RANK <= MAX_RANK, "a descriptor's dimensions must fit");

/* type(description) in c_interfaces.inc */
typedef struct description {
    void *data;
    int64_t element_bytes;
    int32_t type, rank;
    int64_t extents[MAX_RANK], byte_strides[MAX_RANK];
} description;

bool ndmf_describe(const CFI_cdesc_t *array, description *out);

/* Fails for a descriptor of another compiler. The standard fixes only the place of its version. */
bool ndmf_describe(const CFI_cdesc_t *array, description *out)
{
    if (array->version != CFI_VERSION)
        return false;
    out->data = array->base_addr;
    out->element_bytes = (int64_t)array->elem_len;
    out->type = array->type;
    out->rank = (unsigned char)array->rank;
    for (int k = 0; k < out->rank; k++) {
        out->extents[k] = array->dim[k].extent;
        out->byte_strides[k] = array->dim[k].sm;
    }
    return true;
}
