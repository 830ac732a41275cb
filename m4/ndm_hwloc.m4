dnl Finds hwloc 2. Sets HWLOC_CFLAGS and HWLOC_LIBS, and for ndmove.pc either HWLOC_REQUIRES or HWLOC_STATIC_LIBS.
AC_DEFUN([NDM_HWLOC], [
AC_ARG_WITH([hwloc], [AS_HELP_STRING([--with-hwloc=DIR], [use the hwloc installed under DIR])], [], [with_hwloc=yes])
HWLOC_CFLAGS=
HWLOC_LIBS=-lhwloc
HWLOC_REQUIRES=
HWLOC_STATIC_LIBS=-lhwloc
AS_CASE([$with_hwloc],
  [no], [AC_MSG_ERROR([ndmove cannot be built without hwloc])],
  [yes], [
    ndm_hwloc_summary="the system's"
    AS_IF([$PKG_CONFIG --exists hwloc], [
      HWLOC_CFLAGS=`$PKG_CONFIG --cflags hwloc`
      HWLOC_LIBS=`$PKG_CONFIG --libs hwloc`
      HWLOC_REQUIRES=hwloc HWLOC_STATIC_LIBS=
      ndm_hwloc_summary="`$PKG_CONFIG --modversion hwloc`, in `$PKG_CONFIG --variable=prefix hwloc`"])],
  [
    AS_IF([test ! -f "$with_hwloc/include/hwloc.h"],
          [AC_MSG_ERROR([there is no $with_hwloc/include/hwloc.h. Install hwloc 2 there, or give --with-hwloc the prefix that has it.])])
    with_hwloc=`cd "$with_hwloc" && pwd`
    ndm_hwloc_summary="in $with_hwloc"
    HWLOC_CFLAGS="-I$with_hwloc/include"
    for ndm_dir in "$with_hwloc/lib" "$with_hwloc/lib64"; do
      AS_IF([test -f "$ndm_dir/libhwloc.so" || test -f "$ndm_dir/libhwloc.a"],
            [HWLOC_LIBS="-L$ndm_dir -Wl,-rpath,$ndm_dir -lhwloc"
             # A user's pkg-config might find another hwloc, or none, so this one's libraries are written out.
             HWLOC_STATIC_LIBS="$HWLOC_LIBS `$PKG_CONFIG --static --libs "$ndm_dir/pkgconfig/hwloc.pc" 2>/dev/null`"])
    done])

dnl hwloc's inline functions do not pass our warnings. Naming /usr/include would reorder the search.
ndm_flags=$HWLOC_CFLAGS HWLOC_CFLAGS=
for ndm_word in $ndm_flags; do
  AS_CASE([$ndm_word],
    [-I/usr/include], [],
    [-I*], [HWLOC_CFLAGS="$HWLOC_CFLAGS -isystem ${ndm_word@%:@-I}"],
    [HWLOC_CFLAGS="$HWLOC_CFLAGS $ndm_word"])
done

ndm_saved_CPPFLAGS=$CPPFLAGS ndm_saved_LIBS=$LIBS
CPPFLAGS="$HWLOC_CFLAGS $CPPFLAGS" LIBS="$HWLOC_LIBS $LIBS"
AC_MSG_CHECKING([for hwloc 2])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[
#include <hwloc.h>
#if HWLOC_API_VERSION < 0x00020000
#error too old
#endif
]], [[hwloc_topology_t topology; return hwloc_topology_init(&topology);]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_ERROR([ndmove needs hwloc 2. Install libhwloc-dev (apt) or hwloc-devel (dnf), or give --with-hwloc=DIR.])])
CPPFLAGS=$ndm_saved_CPPFLAGS LIBS=$ndm_saved_LIBS
AC_SUBST([HWLOC_CHOICE], [$with_hwloc])
AC_SUBST([HWLOC_CFLAGS])
AC_SUBST([HWLOC_LIBS])
AC_SUBST([HWLOC_REQUIRES])
AC_SUBST([HWLOC_STATIC_LIBS])
])
