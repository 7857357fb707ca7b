AC_PREREQ([2.71])
AC_INIT([kernwatt], [0.5.0])
AC_CONFIG_SRCDIR([cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
KW_CHECK_COMPILER
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_AWK
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])
AC_C_BIGENDIAN([AC_MSG_ERROR([captures are little-endian, and this machine is not])])

PKG_CHECK_MODULES([DEPS], [glib-2.0 >= 2.72 gsl >= 2.5 sqlite3 >= 3.33 jansson >= 2.11 popt zlib])
DEPS_CFLAGS=`echo "$DEPS_CFLAGS" | sed 's/\(^\| \)-I/\1-isystem /g'`
AC_CHECK_LIB([csv], [csv_init], [DEPS_LIBS="$DEPS_LIBS -lcsv"],
    [AC_MSG_ERROR([libcsv is missing; install libcsv-dev])])
AC_CHECK_LIB([iberty], [cplus_demangle_v3], [DEPS_LIBS="$DEPS_LIBS -liberty"],
    [AC_MSG_ERROR([libiberty is missing; install libiberty-dev])])

dnl glibc has it in a library of its own before 2.34.
AC_SEARCH_LIBS([openpty], [util])

dnl All that libkernwatt and the SQL extension link.
PKG_CHECK_MODULES([LIBRARY], [glib-2.0 jansson])
LIBRARY_LIBS="$LIBRARY_LIBS -lm"

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror NVCC_WERROR='-Werror all-warnings'])
AC_SUBST([WERROR])
AC_SUBST([NVCC_WERROR])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers],
    [build kernwatt and the unit tests with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
    [SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all'])
AC_SUBST([SANITIZE])

KW_FIND_CUDA
KW_FIND_BENCH
KW_FIND_REPORT

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_IF([test -n "$cuda_problem"], [AC_MSG_NOTICE([

  Left out: the tracer, the sampler and the calibration workloads, since
  $cuda_problem.
  This build can import, train, validate, predict stored runs and query. It
  cannot record or calibrate. For those, install CUDA 12.6 or later and pass
  --with-cuda=DIR.
])], [AC_MSG_NOTICE([CUDA comes from $cuda_home])])
AS_IF([test -n "$bench_host_problem"],
    [AC_MSG_NOTICE([left out: the benchmarks' host variants, since $bench_host_problem])])
AS_IF([test -n "$bench_gpu_problem"],
    [AC_MSG_NOTICE([left out: the benchmarks' GPU variants, since $bench_gpu_problem])])
AS_IF([test -n "$report_problem"], [AC_MSG_NOTICE([left out: report, since $report_problem])])
AS_IF([test "$cross_compiling" = yes], [AC_MSG_NOTICE([left out: the man page and the bash completion, since this is
  a cross build; on the target, kernwatt --man-page and kernwatt --bash-completion print them])])
AS_IF([test $have_cmocka = no], [AC_MSG_NOTICE([left out: the unit tests, which need cmocka])])
