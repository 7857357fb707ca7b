# KW_CHECK_COMPILER: sets C23_FLAG to the option of CC that selects C23, or fails.
AC_DEFUN([KW_CHECK_COMPILER], [
AC_MSG_CHECKING([for the option of $CC that selects C23])
C23_FLAG=`$SHELL "$srcdir/tools/get-c23-flag.sh" $CC` || AC_MSG_ERROR([unsupported compiler])
AC_MSG_RESULT([$C23_FLAG])
AC_SUBST([C23_FLAG])
])
