/* Runs a program under the tracer and the sampler, and writes a capture to a directory. */
#pragma once

#include "profiler/recorder/recording.h"

/* `directory` is the path of a kw_capture_directory. Fails before starting the program if the
 * machine cannot provide what `recording` requests. `exit_status` is -1 if the program never ran,
 * and 128 + the signal if it was killed. The program inherits the standard streams, and signals to
 * this process are forwarded to it. */
bool kw_record_program(const kw_recording *recording, const char *directory, int *exit_status,
                       kw_error *err);
