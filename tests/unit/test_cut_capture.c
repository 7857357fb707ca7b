/* A capture truncated at any byte gives a partial run or no run, and leaves the database
 * consistent. */
#include "import/recording.h"
#include "profiler/capture/file.h"
#include "tests/unit/small_capture.h"
#include "tests/unit/unit.h"

#include <glob.h>
#include <unistd.h>

typedef struct {
    char *directory, *capture, *db_path;
    kw_db *db;
    size_t partial_count, rejected_count;
} test_fixture;

static test_fixture create_fixture(bool is_counted)
{
    test_fixture fixture = {.directory = g_dir_make_tmp("kernwatt-test-XXXXXX", nullptr)};
    fixture.capture = g_build_filename(fixture.directory, "whole", nullptr);
    fixture.db_path = g_build_filename(fixture.directory, "db", nullptr);
    fixture.db = kw_db_open(fixture.db_path, KW_DB_CREATE, &(kw_error){});
    assert_true(fixture.db && write_small_capture(fixture.directory, "", is_counted));
    return fixture;
}

static void free_fixture(test_fixture *fixture)
{
    kw_db_close(fixture->db);
    unlink(fixture->capture);
    unlink(fixture->db_path);
    kw_capture_remove(fixture->directory);
    g_free(fixture->capture);
    g_free(fixture->db_path);
    g_free(fixture->directory);
}

static int64_t query_integer(const test_fixture *fixture, const char *sql)
{
    return kw_db_query_integer(fixture->db, sql, nullptr);
}

/* Stores the capture, checks its values and rolls back. Returns whether the run was complete. */
static bool load_capture(test_fixture *fixture, const char *path)
{
    kw_error err;
    kw_db_begin(fixture->db);
    const bool is_stored = kw_store_recording(fixture->db, path, &(kw_stored_run){}, &err),
               is_complete = query_integer(fixture, "SELECT complete FROM runs");
    assert_int_equal(query_integer(fixture, "SELECT count(*) FROM runs"), is_stored);
    assert_int_equal(
        query_integer(fixture, "SELECT count(*) FROM run_energies e JOIN runs USING (run) WHERE "
                               "abs(energy_j / time_s - iif(e.scope = 'board', 200, 50)) > 0.01"),
        0);
    assert_in_range(query_integer(fixture, "SELECT count(*) FROM launches"),
                    is_complete * SMALL_LAUNCHES, SMALL_LAUNCHES);
    assert_int_equal(query_integer(fixture, "SELECT count(*) FROM pragma_foreign_key_check"), 0);
    kw_db_execute(fixture->db, "ROLLBACK", nullptr);
    assert_true(kw_db_check(fixture->db, &err));
    fixture->partial_count += is_stored && !is_complete;
    fixture->rejected_count += !is_stored;
    return is_complete;
}

/* Truncates `file` to every shorter length, and loads `path`: the file or its directory. */
static void test_all_truncations(test_fixture *fixture, const char *file, const char *path)
{
    g_autofree char *bytes = nullptr;
    gsize size;
    assert_true(g_file_get_contents(file, &bytes, &size, nullptr) && load_capture(fixture, path));
    for (off_t length = (off_t)size - 1; length >= 0; length--)
        if (truncate(file, length) != 0 || load_capture(fixture, path))
            fail_msg("%s is complete with %d of its %d bytes", file, (int)length, (int)size);
    assert_true(g_file_set_contents(file, bytes, (gssize)size, nullptr));
}

TEST(handles_truncation_of_each_stream)
{
    for (int is_counted = 0; is_counted <= 1; is_counted++) {
        test_fixture fixture = create_fixture(is_counted);
        g_autofree char *pattern = g_build_filename(fixture.directory, "*.stream", nullptr);
        glob_t streams;
        assert_int_equal(glob(pattern, 0, nullptr, &streams), 0);
        for (size_t i = 0; i < streams.gl_pathc; i++)
            test_all_truncations(&fixture, streams.gl_pathv[i], fixture.directory);
        assert_true(fixture.partial_count > 1000 && fixture.rejected_count > 10);
        globfree(&streams);
        free_fixture(&fixture);
    }
}

TEST(handles_truncation_of_a_packed_file)
{
    test_fixture fixture = create_fixture(true);
    assert_true(kw_capture_pack(fixture.directory, fixture.capture, &(kw_error){}));
    test_all_truncations(&fixture, fixture.capture, fixture.capture);
    assert_true(fixture.partial_count > 100 && fixture.rejected_count > 10);
    free_fixture(&fixture);
}

RUN_TESTS(CASE(handles_truncation_of_each_stream), CASE(handles_truncation_of_a_packed_file))
