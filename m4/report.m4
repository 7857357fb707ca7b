# KW_FIND_REPORT: finds a source of the script that kernwatt report puts into its pages, and sets the
# conditionals HAVE_REPORT and BUNDLE_PAGE. $report_problem says why there is none.
AC_DEFUN([KW_FIND_REPORT], [
AC_ARG_WITH([report], [AS_HELP_STRING([--with-report],
    [require kernwatt report, or omit it (default: build it if its script can be made)])])
AC_MSG_CHECKING([for the script of the report page])
report_problem=
page_script=
AS_IF([test "$with_report" = no],
    [report_problem="it was configured --without-report"],
    [test -d "$srcdir/node_modules/@observablehq/plot" &&
        "$srcdir/node_modules/.bin/esbuild" --version >&AS_MESSAGE_LOG_FD 2>&1],
    [page_script=esbuild],
    [test -f "$srcdir/report/prebuilt.js"], [page_script=prebuilt],
    [report_problem="its npm packages are not installed"])
AC_MSG_RESULT([${report_problem:-$page_script}])
AS_IF([test -n "$report_problem"], [
    AS_IF([test "$with_report" = yes],
        [AC_MSG_ERROR([report cannot be built, since $report_problem; run npm ci in $srcdir])])
    AC_DEFINE_UNQUOTED([KW_REPORT_PROBLEM], ["$report_problem"], [Why report was left out.])
])
AM_CONDITIONAL([HAVE_REPORT], [test -z "$report_problem"])
AM_CONDITIONAL([BUNDLE_PAGE], [test "$page_script" = esbuild])
])
