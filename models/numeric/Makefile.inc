# Solvers and statistics that know nothing of GPUs.
noinst_LIBRARIES += models/numeric/libnumeric.a
models_numeric_libnumeric_a_CFLAGS = $(AM_CFLAGS) -ffp-contract=fast
models_numeric_libnumeric_a_SOURCES = \
	models/numeric/anova.c models/numeric/anova.h \
	models/numeric/confidence_interval.c models/numeric/confidence_interval.h \
	models/numeric/nnls.c models/numeric/nnls.h \
	models/numeric/sparse_solve.c models/numeric/sparse_solve.h
