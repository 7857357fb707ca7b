/* Copies an interval of a recording, which may still be in progress, into a capture of its own. The
 * Python package keeps one recording for many profiled blocks, since starting one takes a second.
 */
#pragma once

#include "profiler/recorder/recording.h"

#include <stdint.h>

typedef struct {
    const char *source_directory; /* has the recording's streams, except those of tracers */
    const char *target_directory;
    int64_t start_ns, end_ns;
    kw_recording run; /* gives the name, the group and the command line */
} kw_excerpt;

/* An excerpt under a second, or with fewer than six readings of a meter, omits the readings, since
 * those at its ends would dominate. The
 * capture is partial if the sampler fails, or does not reach end_ns within a timeout. */
bool kw_write_excerpt(const kw_excerpt *excerpt, kw_error *err);
