# The energy study of matrix products.
noinst_LIBRARIES += app/matmul/libmatmul.a
app_matmul_libmatmul_a_SOURCES = \
	app/matmul/study.c app/matmul/study.h
