# A fake machine with two GPUs, programs that run on it, and fault injection.
if HAVE_CUDA
check_PROGRAMS += tests/fakes/libfakegpu.so tests/fakes/fake-program tests/fakes/fake-steps \
	tests/fakes/faults.so
check_DATA += tests/fakes/lib/libcuda.so.1
endif
FAKE_CFLAGS = $(HELPER_CFLAGS) -fvisibility=default -Wno-unused-parameter
tests_fakes_libfakegpu_so_SOURCES = \
	tests/fakes/fake_activity.c \
	tests/fakes/fake_annotations.c \
	tests/fakes/fake_clocks.c \
	tests/fakes/fake_coarse.c \
	tests/fakes/fake_contexts.c \
	tests/fakes/fake_driver.c \
	tests/fakes/fake_gpu.h \
	tests/fakes/fake_replay.c \
	tests/fakes/fake_sampling.c \
	tests/fakes/fake_thermal.c
tests_fakes_libfakegpu_so_SHORTNAME = fake
tests_fakes_libfakegpu_so_CFLAGS = $(FAKE_CFLAGS)
tests_fakes_libfakegpu_so_LDFLAGS = -shared -Wl,-soname,libcuda.so.1
tests_fakes_libfakegpu_so_LDADD = common/libcommon_helper.a -ldl
tests_fakes_fake_program_SOURCES = tests/fakes/fake_program.c
tests_fakes_fake_program_SHORTNAME = program
tests_fakes_fake_program_CFLAGS = $(FAKE_CFLAGS)
tests_fakes_fake_program_LDADD = tests/fakes/libfakegpu.so common/libcommon_helper.a
tests_fakes_fake_steps_SOURCES = tests/fakes/fake_steps.c
tests_fakes_fake_steps_SHORTNAME = steps
tests_fakes_fake_steps_CFLAGS = $(FAKE_CFLAGS)
tests_fakes_fake_steps_LDADD = tests/fakes/libfakegpu.so common/libcommon_helper.a -ldl

tests/fakes/lib/libcuda.so.1: tests/fakes/libfakegpu.so
	$(AM_V_GEN)$(MKDIR_P) tests/fakes/lib && \
	for name in libcuda.so.1 libnvidia-ml.so.1 libcupti.so.13; do \
	    ln -sf ../libfakegpu.so tests/fakes/lib/$$name || exit; done

tests_fakes_faults_so_SOURCES = tests/fakes/faults.c
tests_fakes_faults_so_CFLAGS = $(BASE_CFLAGS) -fPIC -fno-builtin
tests_fakes_faults_so_LDFLAGS = -shared
tests_fakes_faults_so_LDADD = -ldl

EXTRA_DIST += tests/fakes/fake_torch.py

clean-local:
	rm -rf tests/fakes/lib
