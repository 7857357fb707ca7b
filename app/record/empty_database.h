/* Removes the database that a failed recording created and stored nothing in. */
#pragma once

/* Does nothing if the database at `path` has a run, a model or a sweep, if an unstored
 * capture is beside it, or if another process has it open. */
void kw_remove_empty_database(const char *path);
