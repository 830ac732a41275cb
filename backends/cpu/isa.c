/* Chooses the instruction set at run time, so that one binary serves unlike nodes. */
#include "config.h"

#include "backends/cpu/cpu.h"
#include "src/core/error.h"

#include <stdlib.h>
#include <string.h>

#ifdef HAVE_AVX2_LEVEL
#include <cpuid.h>
#include <pthread.h>

static bool has_avx2;

/* Once only: in a virtual machine, cpuid takes microseconds. */
static void ask_processor(void)
{
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __builtin_cpu_init();
    has_avx2 = __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
               (ecx & bit_F16C);
}

static const ndmi_simd *avx2_level(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_processor);
    return has_avx2 ? &ndmi_simd_avx2 : NULL;
}
#else
static const ndmi_simd *avx2_level(void) { return NULL; }
#endif

ndm_status ndmi_cpu_choose_simd(const ndmi_simd **simd)
{
    const char *name = getenv("NDM_CPU_ISA");
    *simd = avx2_level();
    if (name && strcmp(name, "avx2") == 0)
        return *simd ? NDM_OK
                     : NDMI_FAIL(NDM_ERR_UNSUPPORTED,
                                 "NDM_CPU_ISA is avx2, but this processor lacks AVX2 or F16C");
    if (name && *name && strcmp(name, "portable") != 0)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "NDM_CPU_ISA is \"%.64s\": there are portable and avx2",
                         name);
    if (!*simd || (name && *name))
        *simd = &ndmi_simd_portable;
    return NDM_OK;
}
