/* Helpers for the libFuzzer harnesses. */
#pragma once

#include "import/import.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

static inline void abort_on_failure(bool ok, const kw_error *err)
{
    if (!ok) {
        fprintf(stderr, "%s\n", err->message);
        abort();
    }
}

/* Writes `data` to an in-memory file, which the next call overwrites, and returns its path. */
static inline const char *write_input_file(const uint8_t *data, size_t size)
{
    static int fd;
    static char path[32];
    fd = fd ? fd : memfd_create("input", 0);
    abort_on_failure(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size,
                     &(kw_error){.message = "cannot write the input file"});
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return path;
}

/* Returns an empty database with an open transaction. */
static inline kw_db *begin_transaction(void)
{
    static kw_db *db;
    kw_error err;
    db = db ? db : kw_db_open("fuzz.db", KW_DB_CREATE, &err);
    abort_on_failure(db != nullptr, &err);
    kw_db_begin(db);
    return db;
}

/* False if the file is rejected. Aborts unless a second import finds its runs already stored. */
static inline bool import_twice(kw_db *db, const char *path, const kw_import_options *options,
                                GArray *stored_runs)
{
    kw_error err;
    if (!kw_import_file(db, path, options, stored_runs, &err))
        return false;
    const guint run_count = stored_runs->len;
    abort_on_failure(kw_import_file(db, path, options, stored_runs, &err), &err);
    abort_on_failure(stored_runs->len == 2 * run_count &&
                         !g_array_index(stored_runs, kw_stored_run, run_count).is_new,
                     &(kw_error){.message = "a second import stored the file again"});
    return true;
}

/* Aborts if a statement failed: the importer, not a database constraint, must reject bad input. */
static inline int roll_back_transaction(kw_db *db)
{
    kw_error err;
    kw_db_execute(db, "ROLLBACK", nullptr);
    abort_on_failure(kw_db_check(db, &err), &err);
    return 0;
}
