dnl Sets WARNING_CFLAGS and WARNING_NVCCFLAGS. Warnings are errors only with --enable-werror, so a
dnl newer compiler cannot break a user's build.
AC_DEFUN([NDM_WARNINGS], [
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_CFLAGS="-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2 -Wno-missing-field-initializers"
WARNING_NVCCFLAGS=
AS_IF([test "x$enable_werror" = xyes], [
  WARNING_CFLAGS="$WARNING_CFLAGS -Werror"
  WARNING_NVCCFLAGS="--Werror=all-warnings"])
AC_SUBST([WARNING_CFLAGS])
AC_SUBST([WARNING_NVCCFLAGS])
])
