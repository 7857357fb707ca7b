/* Iterates over the records of a capture on disk: a directory of streams, or one optionally gzipped
 * file. */
#pragma once

#include "common/error.h"
#include "profiler/capture/format.h"

#include <stddef.h>

#define KW_WINDOWS_FILE "windows"

/* `payload` is aligned for any record type, and is valid only during the call. */
typedef bool kw_record_visitor(void *context, kw_record_header header, const void *payload,
                               kw_error *err);

/* Calls `visit` for each complete record. A truncated last record is ignored. */
bool kw_capture_walk(const char *path, kw_record_visitor *visit, void *context, kw_error *err);

/* True for a directory, and for a file that starts with the capture signature. */
bool kw_is_capture(const char *path);

/* Concatenates the streams of `directory` into one gzipped file at `path`. */
bool kw_capture_pack(const char *directory, const char *path, kw_error *err);

/* Hard-links the streams whose names start with `role` into `target_directory`. */
bool kw_capture_link_streams(const char *directory, const char *role, const char *target_directory,
                             kw_error *err);

/* Deletes the streams whose names start with `role`. */
void kw_capture_remove_streams(const char *directory, const char *role);

/* Deletes a capture directory with its streams and its windows file. */
void kw_capture_remove(const char *directory);
