/* Parses the options of the commands that record the user's program. */
#pragma once

#include "app/record/record_run.h"
#include "cli/command.h"

/* --name, --group, --exact, --operators, --delay, --duration, --overhead, --detach, --detail,
 * --capture and kw_meter_options. */
extern struct poptOption kw_recording_options[];

/* --counters. */
extern struct poptOption kw_source_options[];

/* Call it before kw_parse_recording_options. */
void kw_imply_operators_option(void);

/* Fills `config` for a standalone recording of the operands, with the meter and counters on. */
bool kw_parse_recording_options(kw_invocation *invocation, kw_record_config *config, kw_error *err);

/* Sets `source` to the value of --counters, or to NULL. */
bool kw_parse_source_option(const char **source, kw_error *err);

/* Adds --counters and the Slurm or MPI job to `config`. In a rank, it also makes the database
 * path and config->capture_path unique to that rank. */
bool kw_parse_job_options(kw_invocation *invocation, kw_record_config *config, kw_error *err);
