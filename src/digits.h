/* Numbers in backend strings and environment variables. */
#ifndef NDMI_DIGITS_H
#define NDMI_DIGITS_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Up to 9 digits fit 32 bits, and up to 18 fit 64. Any other text, such as none, gives -1. */
static inline int64_t ndmi_parse_digits(const char *text, size_t most_digits)
{
    size_t digits = strspn(text, "0123456789");
    return digits == 0 || digits > most_digits || text[digits] ? -1 : strtoll(text, NULL, 10);
}

#endif
