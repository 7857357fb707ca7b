/* Writes output files so that no existing data is lost. */
#pragma once

#include "common/error.h"

#include <stdio.h>

typedef bool kw_writer(FILE *out, void *context, kw_error *err);

/* Whether the paths name one regular file, or would if it were created. Symbolic and hard links
 * are followed. */
bool kw_is_same_file(const char *path, const char *other_path);

/* Fails if `path` is not writable, or is a directory, an SQLite database, `db_path` or its journal.
 * A NULL `path` passes. */
bool kw_check_output_path(const char *path, const char *db_path, kw_error *err);

/* Replaces `path` atomically with the output of `writer`, and only if that succeeds. The temporary
 * file has no name while `writer` runs, so a signal leaves nothing behind. A device, a pipe, or the
 * file that standard output or error is redirected to, is written directly. */
bool kw_write_file(const char *path, kw_writer *writer, void *context, kw_error *err);
