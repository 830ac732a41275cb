/* The calling thread's last error message. */
#ifndef NDMI_ERROR_H
#define NDMI_ERROR_H

#include <inttypes.h>
#include <ndmove/ndmove.h>

void ndmi_set_error(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Sets the message and gives the status. A macro, so that analysers see which status it is. */
#define NDMI_FAIL(status, ...) (ndmi_set_error(__VA_ARGS__), (ndm_status)(status))

/* Returns from the calling function if `call` fails. */
#define NDMI_TRY(call)             \
    do {                           \
        ndm_status tried = (call); \
        if (tried != NDM_OK)       \
            return tried;          \
    } while (0)

/* Puts a public function's name before the message if `status` is a failure. */
ndm_status ndmi_blame(const char *function, ndm_status status);

/* For work that may fail one way and succeed in another. A call that succeeds must leave the
 * thread's message as it was. */
typedef struct ndmi_message {
    char text[640];
} ndmi_message;
void ndmi_save_error(ndmi_message *saved);
ndm_status ndmi_restore_error_if_ok(const ndmi_message *saved, ndm_status status);

/* "(2, 3)", for messages. Long shapes are cut short. */
typedef struct ndmi_shape_text {
    char text[200];
} ndmi_shape_text;
ndmi_shape_text ndmi_format_shape(int rank, const int64_t *shape);

#endif
