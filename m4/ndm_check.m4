dnl Finds Check, which only the tests need. Sets CHECK_CFLAGS, CHECK_LIBS and HAVE_CHECK.
AC_DEFUN([NDM_CHECK], [
AC_MSG_CHECKING([for Check])
AS_IF([$PKG_CONFIG --atleast-version=0.13 check], [
  ndm_have_check=yes
  CHECK_CFLAGS=`$PKG_CONFIG --cflags check`
  CHECK_LIBS=`$PKG_CONFIG --libs check`
  ndm_check_summary="Check `$PKG_CONFIG --modversion check`"
], [
  ndm_have_check=no
  ndm_check_summary="'make check' needs Check 0.13: check (apt) or check-devel (dnf). 'ndmove verify' does not."
])
AC_MSG_RESULT([$ndm_have_check])
AC_SUBST([CHECK_CFLAGS])
AC_SUBST([CHECK_LIBS])
AM_CONDITIONAL([HAVE_CHECK], [test $ndm_have_check = yes])
])
