AC_PREREQ([2.69])
dnl The version stands once, in the public header.
AC_INIT([ndmove], m4_esyscmd_s([sed -n 's/^#define NDM_VERSION_[A-Z]* //p' include/ndmove/ndmove.h | paste -sd. -]))
AC_CONFIG_SRCDIR([include/ndmove/ndmove.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

dnl Libtool's current:revision:age. Releases only add to the ABI, so current - age stays 0.
AC_SUBST([NDM_LIBRARY_VERSION], [2:0:2])

: "${CFLAGS=-O3 -g}"
AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
LT_INIT([disable-static])
AC_PATH_TOOL([PKG_CONFIG], [pkg-config], [false])
AC_ARG_VAR([PKG_CONFIG_PATH], [where else pkg-config looks])

AC_C_BIGENDIAN([AC_MSG_ERROR([ndmove needs a little-endian processor])], [:])
AC_CHECK_TYPE([__int128], [], [AC_MSG_ERROR([ndmove needs a 64-bit target, and GCC or Clang])])
AC_OPENMP
AS_IF([test "x$ac_cv_prog_c_openmp" = xunsupported || test "x$enable_openmp" = xno],
      [AC_MSG_ERROR([ndmove needs OpenMP. Use GCC, or install Clang's runtime: libomp-dev (apt) or libomp-devel (dnf).])])
AC_SEARCH_LIBS([pthread_once], [pthread])
AC_SEARCH_LIBS([fesetenv], [m])

dnl The library asks the processor before it runs this level, so the build machine need not have it.
AC_CHECK_DECL([__x86_64__],
              [AC_DEFINE([HAVE_AVX2_LEVEL], [1], [The AVX2 kernels are built.])], [], [ ])
AM_CONDITIONAL([HAVE_AVX2_LEVEL], [test "x$ac_cv_have_decl___x86_64__" = xyes])

NDM_EXACT
NDM_WARNINGS
NDM_HWLOC
NDM_CUDA
NDM_FORTRAN
NDM_MPI
NDM_CHECK

AC_CONFIG_FILES([Makefile ndmove.pc fortran/ndmove-fortran.pc:bindings/fortran/ndmove-fortran.pc.in])
AC_OUTPUT

cat <<SUMMARY

ndmove $PACKAGE_VERSION
  prefix    $prefix
  compiler  $CC $CFLAGS $OPENMP_CFLAGS
  CUDA      $ndm_cuda_summary
  hwloc     $ndm_hwloc_summary
  Fortran   $ndm_fortran_summary
  MPI       $ndm_mpi_summary
  tests     $ndm_check_summary
SUMMARY
