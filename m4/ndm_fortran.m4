dnl Finds a Fortran 2018 compiler and its ISO_Fortran_binding.h, which only the Fortran module needs.
dnl Sets FC, FCFLAGS, FORTRAN_BINDING_H and HAVE_FORTRAN.
AC_DEFUN([NDM_FORTRAN], [
AC_ARG_WITH([fortran],
  [AS_HELP_STRING([--without-fortran], [do not build the Fortran module (default: build it if a compiler can)])],
  [], [with_fortran=auto])
AC_ARG_VAR([FC], [Fortran compiler, for the Fortran module only])
AC_ARG_VAR([FCFLAGS], [Fortran compiler flags])
AC_ARG_VAR([FORTRAN_BINDING_H], [the path of the Fortran compiler's own ISO_Fortran_binding.h])
: "${FCFLAGS=-O2 -g}"

ndm_fortran_problem=
AS_CASE([$with_fortran],
  [no], [ndm_fortran_problem="turned off"],
  [yes|auto], [
    AC_CHECK_TOOLS([FC], [gfortran flang ifx])
    AS_IF([test -z "$FC"], [ndm_fortran_problem="no Fortran compiler was found"], [_NDM_FORTRAN_HEADER])
    AS_IF([test -z "$ndm_fortran_problem"], [_NDM_FORTRAN_TRY])],
  [AC_MSG_ERROR([--with-fortran takes no value. Name the compiler with FC=PATH.])])

AS_IF([test -z "$ndm_fortran_problem"], [ndm_fortran_summary="module, with $FC $FCFLAGS"],
      [test "x$with_fortran" = xyes], [AC_MSG_ERROR([the Fortran module was asked for, but $ndm_fortran_problem.
Install gfortran 12 or later, or give FC=PATH.])],
      [ndm_fortran_summary="source only: $ndm_fortran_problem" FC=])
AM_CONDITIONAL([HAVE_FORTRAN], [test -z "$ndm_fortran_problem"])
])

dnl The C compiler's own search would find GCC's header, whichever the Fortran compiler is.
AC_DEFUN([_NDM_FORTRAN_HEADER], [
AC_MSG_CHECKING([for the ISO_Fortran_binding.h of $FC])
AS_IF([test -z "$FORTRAN_BINDING_H"], [
  set -- $FC
  ndm_program=`command -v "$[]1"`
  ndm_program=`readlink -f "$ndm_program"`
  ndm_dir=${ndm_program%/*}/..
  for ndm_file in "$ndm_dir/include/flang/ISO_Fortran_binding.h" "$ndm_dir/opt/compiler/include/ISO_Fortran_binding.h"; do
    AS_IF([test -f "$ndm_file"], [FORTRAN_BINDING_H=$ndm_file])
  done
  AS_IF([$FC --version 2>&1 | grep 'GNU Fortran' >/dev/null],
        [FORTRAN_BINDING_H=`$FC -print-file-name=include/ISO_Fortran_binding.h`])])
AS_IF([test -f "$FORTRAN_BINDING_H"],
      [FORTRAN_BINDING_H=`readlink -f "$FORTRAN_BINDING_H"`
       AC_MSG_RESULT([$FORTRAN_BINDING_H])],
      [AC_MSG_RESULT([no])
       ndm_fortran_problem="the ISO_Fortran_binding.h of $FC was not found (give FORTRAN_BINDING_H=PATH)"])
])

dnl gfortran took strings in bind(C) from version 12, which also mended its descriptors. The link
dnl shows that both compilers have one target.
AC_DEFUN([_NDM_FORTRAN_TRY], [
AC_MSG_CHECKING([whether $FC has the Fortran 2018 that the module needs])
cat >conftest-main.f90 <<NDM_EOF
subroutine probe(array, text) bind(C)
  type(*), intent(in), optional :: array(..)
  character(*), intent(in) :: text
  if (present(array)) error stop text
end subroutine
end
NDM_EOF
AS_IF([AC_RUN_LOG([$CC $CPPFLAGS $CFLAGS -DNDM_FORTRAN_BINDING_H="\"$FORTRAN_BINDING_H\"" -c "$srcdir/bindings/fortran/descriptor.c" -o conftest-descriptor.o]) &&
       AC_RUN_LOG([$FC $FCFLAGS $LDFLAGS conftest-main.f90 conftest-descriptor.o -o conftest$EXEEXT])],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       ndm_fortran_problem="$FC lacks Fortran 2018, or cannot link with $CC (see config.log)"])
rm -f conftest-main.* conftest-descriptor.* conftest$EXEEXT
])
