dnl No flag may change a bit of a result. Those that a later flag can cancel are cancelled: see
dnl NDM_EXACT_RULES, which Makefile.am includes. The rest are refused by src/core/exact.h, here and in make.
AC_DEFUN([NDM_EXACT], [
AC_MSG_CHECKING([whether $CC computes in the precision asked for])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include "$srcdir/src/core/exact.h"]])], [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_ERROR([ndmove's results are exact: take -mfpmath=387 and -fsingle-precision-constant out of CC, CPPFLAGS and CFLAGS])])

dnl "override" reaches flags that are given to make too. Automake would not pass it, were it not hidden
dnl in a substitution. Linking with a fast-math flag makes a library flush subnormals for the process.
NDM_EXACT_RULES='fast_math_flags = -ffast-math -funsafe-math-optimizations -mdaz-ftz
without_fast_math = $(patsubst -Ofast,-O3,$(filter-out $(fast_math_flags),$(1)))
override CC := $(call without_fast_math,$(CC))
override LDFLAGS := $(call without_fast_math,$(LDFLAGS))
override CFLAGS := $(call without_fast_math,$(CFLAGS)) $(EXACT_CFLAGS)'
AC_SUBST([NDM_EXACT_RULES])
AM_SUBST_NOTMAKE([NDM_EXACT_RULES])
])
