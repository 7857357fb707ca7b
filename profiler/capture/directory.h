/* The directory that a recording is written to. It stays locked until the run is stored, so an
 * unlocked one is an orphan. */
#pragma once

#include "common/error.h"

#include <glib.h>

typedef struct {
    char *path;
    int lock_fd;
} kw_capture_directory;

/* Creates and locks a private directory beside `database`, which is an absolute path. */
bool kw_capture_directory_create(kw_capture_directory *directory, const char *database,
                                 kw_error *err);

/* Returns the paths of this user's capture directories beside `database`, oldest first. */
GPtrArray *kw_list_capture_directories(const char *database);

/* Locks the directory at `path` if it is an orphan: no recorder, sampler or traced process has it
 * open. */
bool kw_capture_directory_adopt(kw_capture_directory *directory, const char *path);

bool kw_capture_directory_is_in_use(const char *path);

/* False if the recorder wrote no stream, or a deletion was interrupted. */
bool kw_capture_directory_has_recorder(const kw_capture_directory *directory);

/* The number of recovery attempts. It is stored in the directory, and is initially 0. */
int64_t kw_capture_directory_get_attempt_count(const kw_capture_directory *directory);
bool kw_capture_directory_set_attempt_count(const kw_capture_directory *directory,
                                            int64_t attempt_count);

void kw_capture_directory_delete(kw_capture_directory *directory);

/* Releases the lock and frees the path. The directory stays on disk. */
void kw_capture_directory_clear(kw_capture_directory *directory);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_capture_directory, kw_capture_directory_clear)
