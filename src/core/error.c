#include "src/core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_SIZE = sizeof(ndmi_message) };

static _Thread_local char message[MESSAGE_SIZE];

const char *ndm_last_error(void) { return message; }

void ndmi_set_error(const char *format, ...)
{
    char text[MESSAGE_SIZE]; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

ndm_status ndmi_blame(const char *function, ndm_status status)
{
    if (status != NDM_OK)
        ndmi_set_error("%s: %s", function, message);
    return status;
}

void ndmi_save_error(ndmi_message *saved) { memcpy(saved->text, message, strlen(message) + 1); }

ndm_status ndmi_restore_error_if_ok(const ndmi_message *saved, ndm_status status)
{
    if (status == NDM_OK)
        memcpy(message, saved->text, strlen(saved->text) + 1);
    return status;
}

ndmi_shape_text ndmi_format_shape(int rank, const int64_t *shape)
{
    enum { LONGEST_ENTRY = sizeof ", -9223372036854775808, ...)" };
    ndmi_shape_text out = {"("};
    size_t used = 1;
    int axis = 0;
    for (; axis < rank && used + LONGEST_ENTRY < sizeof out.text; axis++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 axis ? ", " : "", shape[axis]);
    snprintf(out.text + used, sizeof out.text - used, "%s", axis < rank ? ", ...)" : ")");
    return out;
}

const char *ndm_status_text(ndm_status status)
{
    static const char *const texts[] = {
        [NDM_OK] = "success",
        [NDM_ERR_ARGUMENT] = "bad argument",
        [NDM_ERR_SHAPE] = "bad shape",
        [NDM_ERR_DTYPE] = "bad dtype",
        [NDM_ERR_INDEX] = "index out of range",
        [NDM_ERR_OVERLAP] = "destination overlaps itself",
        [NDM_ERR_MEMORY] = "out of memory",
        [NDM_ERR_DEVICE] = "device missing or failed",
        [NDM_ERR_UNSUPPORTED] = "not supported",
    };
    return status >= NDM_OK && status <= NDM_ERR_UNSUPPORTED ? texts[status] : "unknown status";
}
