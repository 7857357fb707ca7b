/* The checksum that lets an unmodified database skip the schema check. */
#include "db/schema.h"
#include "tests/unit/unit.h"

static kw_db *create_database(void)
{
    kw_db *db = kw_db_open_memory();
    assert_true(kw_migrate_schema(db, 0, &(kw_error){}));
    return db;
}

TEST(new_database_has_the_expected_checksum)
{
    g_autoptr(kw_db) db = create_database();
    g_autofree char *checksum = kw_compute_schema_checksum(db);
    assert_string_equal(checksum, KW_SCHEMA_CHECKSUM);
}

TEST(schema_changes_are_detected)
{
    const char *changes[] = {"ALTER TABLE run ADD COLUMN extra", "DROP VIEW notes",
                             "CREATE INDEX extra ON run (length(name))"};
    for (size_t i = 0; i < KW_COUNT(changes); i++) {
        g_autoptr(kw_db) db = create_database();
        kw_db_execute_script(db, changes[i]);
        assert_false(db->failed);
        assert_false(kw_has_unmodified_schema(db));
    }
}

RUN_TESTS(CASE(new_database_has_the_expected_checksum), CASE(schema_changes_are_detected))
