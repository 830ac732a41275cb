#include <ndmove/ndmove.h>

#define QUOTE(number) #number
#define DOTTED(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *ndm_version(void)
{
    return DOTTED(NDM_VERSION_MAJOR, NDM_VERSION_MINOR, NDM_VERSION_PATCH);
}
