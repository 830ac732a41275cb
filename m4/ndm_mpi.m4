dnl Finds an MPI compiler wrapper, which only examples/mpi needs. Sets MPICC and HAVE_MPI.
AC_DEFUN([NDM_MPI], [
AC_ARG_WITH([mpi],
  [AS_HELP_STRING([--without-mpi], [do not build the MPI examples (default: build them if mpicc is found)])],
  [], [with_mpi=auto])
AC_ARG_VAR([MPICC], [MPI C compiler, for the examples only])

ndm_mpi_problem=
AS_CASE([$with_mpi],
  [no], [ndm_mpi_problem="turned off"],
  [yes|auto], [
    AC_CHECK_TOOL([MPICC], [mpicc])
    AS_IF([test -z "$MPICC"], [ndm_mpi_problem="mpicc was not found"], [_NDM_MPI_TRY])],
  [AC_MSG_ERROR([--with-mpi takes no value. Name the compiler with MPICC=$with_mpi/bin/mpicc.])])

AS_IF([test -z "$ndm_mpi_problem"], [ndm_mpi_summary="examples, with $MPICC"],
      [test "x$with_mpi" = xyes], [AC_MSG_ERROR([MPI was asked for, but $ndm_mpi_problem. Load its module, or give MPICC=PATH.])],
      [ndm_mpi_summary="no examples: $ndm_mpi_problem"])
AM_CONDITIONAL([HAVE_MPI], [test -z "$ndm_mpi_problem"])
])

dnl The wrapper is told to use the library's compiler, since it is given that compiler's flags.
AC_DEFUN([_NDM_MPI_TRY], [
AC_MSG_CHECKING([whether $MPICC works])
AC_LANG_CONFTEST([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return MPI_Finalize();]])])
AS_IF([AC_RUN_LOG([OMPI_CC="$CC" MPICH_CC="$CC" $MPICC $CPPFLAGS $CFLAGS $LDFLAGS conftest.c -o conftest$EXEEXT])],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       ndm_mpi_problem="$MPICC cannot link a program (see config.log)"])
rm -f conftest.c conftest$EXEEXT
])
