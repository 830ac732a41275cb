dnl Finds the CUDA Toolkit. Only compiles and links, so it works where there is no GPU or driver.
dnl Sets NVCC, NVCC_HOST_FLAGS, NVCC_ARCH_FLAGS, CUDA_CFLAGS, CUDA_LIBS and HAVE_CUDA.
AC_DEFUN([NDM_CUDA], [
AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@], [build the CUDA backend, with the toolkit under DIR (default: if nvcc is found)])],
  [], [with_cuda=auto])
AC_ARG_WITH([cuda-arch],
  [AS_HELP_STRING([--with-cuda-arch=LIST], [compute capabilities to build for: 80 is machine code and 80-ptx is PTX, which any later card compiles when it loads. A list without PTX gets it for its last entry (default: 75,80,90,90-ptx, and 100,120 if nvcc knows them)])])
AC_ARG_VAR([NVCC], [CUDA compiler])
AC_ARG_VAR([CXX], [in a cross build, the C++ compiler for the host, which nvcc is given])
AC_ARG_VAR([NVCCFLAGS], [CUDA compiler flags, such as -ccbin=g++-12])

AS_IF([test "x$with_cuda" = xauto && test -n "$with_cuda_arch"], [with_cuda=yes])
ndm_cuda_problem=
AS_IF([test "x$with_cuda" = xno], [ndm_cuda_problem="turned off"], [_NDM_CUDA_FIND])
AS_IF([test -z "$ndm_cuda_problem"], [_NDM_CUDA_ARCH _NDM_CUDA_HOST])
AS_IF([test -z "$ndm_cuda_problem"], [_NDM_CUDA_TRY])

AS_IF([test -z "$ndm_cuda_problem"], [
  AC_DEFINE([HAVE_CUDA], [1], [Define if the CUDA backend is built.])
  ndm_cuda_summary="$ndm_cuda_version, $NVCC, for$ndm_cuda_targets"
], [test "x$with_cuda" = xauto || test "x$with_cuda" = xno], [
  ndm_cuda_summary="no, CPU only: $ndm_cuda_problem"
  CUDA_CFLAGS= CUDA_LIBS=
], [
  AC_MSG_ERROR([CUDA was asked for, but $ndm_cuda_problem.
Install the CUDA Toolkit 12 or 13 (or load its module) and give --with-cuda=DIR, or use --without-cuda.])
])
AC_SUBST([NVCC_HOST_FLAGS])
AC_SUBST([NVCC_ARCH_FLAGS])
AC_SUBST([CUDA_CFLAGS])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([HAVE_CUDA], [test -z "$ndm_cuda_problem"])
])

AC_DEFUN([_NDM_CUDA_FIND], [
AS_CASE([$with_cuda],
  [yes|auto], [AC_PATH_PROG([NVCC], [nvcc], [], [${CUDA_HOME:+$CUDA_HOME/bin:}$PATH${CUDA_PATH:+:$CUDA_PATH/bin}:/usr/local/cuda/bin])],
  [NVCC="`cd "$with_cuda" 2>/dev/null && pwd || echo "$with_cuda"`/bin/nvcc"])
ndm_cuda_version=`"$NVCC" --version 2>/dev/null | sed -n 's/.*release \(@<:@0-9.@:>@*\).*/\1/p'`
AS_CASE([$ndm_cuda_version],
  [""], [ndm_cuda_problem="${NVCC:-nvcc} was not found"],
  [?.*|10.*|11.*], [ndm_cuda_problem="$NVCC is version $ndm_cuda_version, which is too old"])
])

AC_DEFUN([_NDM_CUDA_ARCH], [
AS_CASE([$with_cuda_arch],
  [""], [with_cuda_arch=75,80,90,90-ptx`"$NVCC" --list-gpu-arch | sed -n 's/^compute_\(1@<:@02@:>@0\)$/,\1/p'`],
  [yes|no], [AC_MSG_ERROR([--with-cuda-arch needs a list, such as 80,90])])
NVCC_ARCH_FLAGS= ndm_cuda_targets=
for ndm_entry in `echo "$with_cuda_arch" | tr ',;' '  '`; do
  ndm_arch=`echo "$ndm_entry" | sed -e 's/^sm_//' -e 's/-ptx$//' -e 's/\.//'`
  AS_IF([! "$NVCC" --list-gpu-arch | grep "^compute_$ndm_arch\$" >/dev/null || test "$ndm_arch" -lt 75],
        [AC_MSG_ERROR([--with-cuda-arch: '$ndm_entry' is not a compute capability from 75 up that $NVCC knows. See 'nvcc --list-gpu-arch'.])])
  AS_CASE([$ndm_entry], [*-ptx], [ndm_code=compute_$ndm_arch], [ndm_code=sm_$ndm_arch])
  NVCC_ARCH_FLAGS="$NVCC_ARCH_FLAGS -gencode=arch=compute_$ndm_arch,code=$ndm_code"
  ndm_cuda_targets="$ndm_cuda_targets $ndm_code"
done
AS_CASE([$ndm_cuda_targets],
  [""], [AC_MSG_ERROR([--with-cuda-arch needs a list, such as 80,90])],
  [*compute_*], [],
  [NVCC_ARCH_FLAGS="$NVCC_ARCH_FLAGS -gencode=arch=compute_$ndm_arch,code=compute_$ndm_arch"
   ndm_cuda_targets="$ndm_cuda_targets compute_$ndm_arch"])
])

dnl Left alone, nvcc compiles host code for the build machine. It takes its target from this compiler.
AC_DEFUN([_NDM_CUDA_HOST], [
NVCC_HOST_FLAGS=
AS_CASE([$cross_compiling:$NVCCFLAGS],
  [no:*|*-ccbin*|*--compiler-bindir*], [],
  [AC_CHECK_PROGS([CXX], [$host_alias-g++ $host_alias-c++])
   AS_IF([test -n "$CXX"], [NVCC_HOST_FLAGS="-ccbin=$CXX"],
         [ndm_cuda_problem="nvcc needs a C++ compiler for $host, and $host_alias-g++ was not found (give CXX=PATH)"])])
])

dnl Builds a kernel as the library will: nvcc compiles, and the C compiler links the static runtime.
dnl Toolkits are laid out in many ways, so nvcc is asked where its files are.
AC_DEFUN([_NDM_CUDA_TRY], [
AC_MSG_CHECKING([whether $NVCC works])
cat >conftest-kernel.cu <<NDM_EOF
#include <cub/version.cuh>
__global__ void kernel() {}
extern "C" void launch(void) { kernel<<<1, 1>>>(); }
NDM_EOF
CUDA_CFLAGS= CUDA_LIBS=
for ndm_word in `"$NVCC" $NVCC_HOST_FLAGS $NVCCFLAGS --dryrun -c conftest-kernel.cu 2>&1 | sed -n -e 's/^#\$ INCLUDES=//p' -e 's/^#\$ LIBRARIES=//p' | tr -d '"'`; do
  ndm_dir=`cd "${ndm_word#-?}" 2>/dev/null && pwd`
  AS_CASE([$ndm_word],
    [-I*], [AS_IF([test -f "$ndm_dir/cuda_runtime_api.h" && test "$ndm_dir" != /usr/include], [CUDA_CFLAGS="-isystem $ndm_dir"])],
    [-L*], [AS_IF([test -f "$ndm_dir/libcudart_static.a"], [CUDA_LIBS="-L$ndm_dir"])])
done
CUDA_LIBS="$CUDA_LIBS -lcudart_static -lstdc++ -ldl -lrt -lpthread"
ndm_saved_CPPFLAGS=$CPPFLAGS ndm_saved_LIBS=$LIBS
CPPFLAGS="$CUDA_CFLAGS $CPPFLAGS" LIBS="conftest-kernel.o $CUDA_LIBS $LIBS"
AS_IF([AC_RUN_LOG(["$NVCC" -std=c++17 $NVCC_HOST_FLAGS $NVCC_ARCH_FLAGS $NVCCFLAGS -Xcompiler -fPIC -c conftest-kernel.cu -o conftest-kernel.o])],
  [AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <cuda_runtime_api.h>
void launch(void);]], [[launch();]])], [], [ndm_cuda_problem="the toolkit's libcudart_static.a does not link (see config.log)"])],
  [ndm_cuda_problem="$NVCC cannot compile: it needs CUB, the toolkit's files for $host, and a g++ that it supports (see config.log, and NVCCFLAGS=-ccbin=...)"])
CPPFLAGS=$ndm_saved_CPPFLAGS LIBS=$ndm_saved_LIBS
rm -f conftest-kernel.*
AS_IF([test -z "$ndm_cuda_problem"], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
])
