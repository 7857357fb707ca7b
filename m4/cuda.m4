# KW_FIND_CUDA: sets the conditional HAVE_CUDA and the variables NVCC, NVCC_HOST, CUDA_CFLAGS and
# CUDA_LDFLAGS. If CUDA cannot be used, $cuda_problem says why.
AC_DEFUN([KW_FIND_CUDA], [
AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
    [require the CUDA toolkit (default: use it if it is found)])])
AC_ARG_WITH([nvml], [AS_HELP_STRING([--with-nvml=DIR],
    [the directory of nvml.h, if the toolkit lacks it])])
AC_ARG_VAR([CUDA_ARCHS], [chips to compile the kernels for; others get them by JIT])
AC_ARG_VAR([NVCC_CCBIN], [the C++ compiler that nvcc runs (default: the first that it supports)])
: "${CUDA_ARCHS:=80 90}"

cuda_problem=
AS_CASE([$with_cuda],
    [no], [cuda_problem="configure was given --without-cuda"],
    [yes|""], [AC_PATH_PROG([NVCC], [nvcc], [], [${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin])],
    [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])
AS_IF([test -z "$cuda_problem$NVCC"], [cuda_problem="nvcc was not found"])

AS_IF([test -z "$cuda_problem"], [
    cuda_home=`AS_DIRNAME(["$NVCC"])`
    cuda_home=`AS_DIRNAME(["$cuda_home"])`
    dnl Some linkers default to DT_RPATH, which LD_LIBRARY_PATH cannot override.
    CUDA_LDFLAGS=-Wl,--enable-new-dtags
    for dir in "$cuda_home" "$cuda_home/extras/CUPTI" "$cuda_home"/targets/*; do
        test "$dir" = /usr && continue
        test -d "$dir/include" && CUDA_CFLAGS="$CUDA_CFLAGS -isystem $dir/include"
        for lib in "$dir/lib64" "$dir/lib"; do
            test -d "$lib" && CUDA_LDFLAGS="$CUDA_LDFLAGS -L$lib -Wl,-rpath,$lib"
        done
    done
    test -n "$with_nvml" && CUDA_CFLAGS="$CUDA_CFLAGS -isystem $with_nvml"

    kw_saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $CUDA_CFLAGS"
    dnl cupti_range_profiler.h is new in CUDA 12.6 Update 2.
    for header in cuda_runtime_api.h cupti_pmsampling.h cupti_range_profiler.h nvml.h cublasLt.h \
        cufft.h cusparse.h nvtx3/nvToolsExt.h; do
        AC_CHECK_HEADER([$header], [], [cuda_problem="$header was not found"], [/* alone */])
    done
    AS_IF([test -z "$cuda_problem"], [AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <cuda.h>
        _Static_assert(CUDA_VERSION >= 12060, "");]])], [],
        [cuda_problem="the CUDA in $cuda_home is older than 12.6"])])
    CPPFLAGS=$kw_saved_cppflags
])
AS_IF([test -z "$cuda_problem"], [KW_FIND_NVCC_HOST])
AS_IF([test -n "$cuda_problem" && test -n "$with_cuda" && test "$with_cuda" != no],
    [AC_MSG_ERROR([CUDA was asked for, but $cuda_problem])])

for arch in $CUDA_ARCHS; do
    NVCC_ARCHS="$NVCC_ARCHS -gencode arch=compute_$arch,code=sm_$arch"
done
AC_SUBST([NVCC_ARCHS])
AC_SUBST([CUDA_CFLAGS])
AC_SUBST([CUDA_LDFLAGS])
AM_CONDITIONAL([HAVE_CUDA], [test -z "$cuda_problem"])
])

# KW_FIND_NVCC_HOST: sets NVCC_HOST, or $cuda_problem. nvcc refuses a GCC that is newer than itself
# (CUDA 13.0 to 13.3 stop at GCC 15), so the kernels may need another than the host code has.
AC_DEFUN([KW_FIND_NVCC_HOST], [
AC_MSG_CHECKING([for a C++ compiler that nvcc supports])
echo '__global__ void kernel() {}' >conftest.cu
kw_hosts=${NVCC_CCBIN:-g++ g++-15 g++-14 g++-13 g++-12 /usr/bin/g++}
cuda_problem="nvcc takes none of $kw_hosts (name a compiler with NVCC_CCBIN=; config.log has the reasons)"
for kw_host in $kw_hosts; do
    "$NVCC" -ccbin "$kw_host" -std=c++20 -c conftest.cu >&AS_MESSAGE_LOG_FD 2>&1 || continue
    NVCC_HOST="-ccbin $kw_host" cuda_problem=
    break
done
rm -f conftest.cu conftest.o
AC_MSG_RESULT([${NVCC_HOST:-none}])
AC_SUBST([NVCC_HOST])
])
