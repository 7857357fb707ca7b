/* Records a program and stores the run. */
#pragma once

#include "app/record/meter_selection.h"
#include "db/db.h"
#include "profiler/recorder/recorder.h"

#define KW_DEFAULT_GROUP "real"

typedef struct {
    kw_recording recording;
    kw_meter_config meters;
    const char *capture_path; /* the .kwcap file to write, or NULL */
    /* The run is not a step of a calibration, benchmark or sweep. A host meter then suffices
     * without a GPU, only a host's first rank reads the host meters, and their energy is logged. */
    bool is_standalone;
} kw_record_config;

typedef struct {
    int64_t run;     /* 0 on failure */
    int exit_status; /* the program's, on failure too; 0 if it did not start */
} kw_record_result;

/* Logs the run's notes. A capture that cannot be stored stays on disk, and `err` names its path. */
bool kw_record_run(kw_db *db, const kw_record_config *config, kw_record_result *result,
                   kw_error *err);
