#include "db/schema.h"

#include "common/counter_source.h"
#include "common/embed.h"

KW_EMBED(step_runs, "db/schema/1-runs.sql");
KW_EMBED(step_benchmarks, "db/schema/2-benchmarks.sql");
KW_EMBED(step_sweeps, "db/schema/3-sweeps.sql");
KW_EMBED(step_imports, "db/schema/4-imports.sql");
KW_EMBED(step_meters, "db/schema/5-meters.sql");
KW_EMBED(step_jobs, "db/schema/6-jobs.sql");
KW_EMBED(step_ranges, "db/schema/7-ranges.sql");
KW_EMBED(step_deletion, "db/schema/8-deletion.sql");
KW_EMBED(step_slices, "db/schema/9-slices.sql");
KW_EMBED(step_temperatures, "db/schema/10-temperatures.sql");
KW_EMBED(step_bursts, "db/schema/11-bursts.sql");
KW_EMBED(step_metered_totals, "db/schema/12-metered-totals.sql");
KW_EMBED(step_operators, "db/schema/13-operators.sql");
KW_EMBED(step_cooling, "db/schema/14-cooling.sql");
KW_EMBED(views_runs, "db/schema/views.sql");
KW_EMBED(views_benchmarks, "db/schema/views-benchmarks.sql");
KW_EMBED(views_sweeps, "db/schema/views-sweeps.sql");
KW_EMBED(views_imports, "db/schema/views-imports.sql");
KW_EMBED(views_meters, "db/schema/views-meters.sql");
KW_EMBED(views_jobs, "db/schema/views-jobs.sql");
KW_EMBED(views_ranges, "db/schema/views-ranges.sql");
KW_EMBED(views_temperatures, "db/schema/views-temperatures.sql");
KW_EMBED(views_energies, "db/schema/views-energies.sql");
KW_EMBED(views_operators, "db/schema/views-operators.sql");

/* A released step never changes. */
static const char *const steps[] = {
    step_runs,   step_benchmarks,     step_sweeps,    step_imports, step_meters,
    step_jobs,   step_ranges,         step_deletion,  step_slices,  step_temperatures,
    step_bursts, step_metered_totals, step_operators, step_cooling};

static const char *const views[] = {
    views_runs, views_benchmarks, views_sweeps,       views_imports,  views_meters,
    views_jobs, views_ranges,     views_temperatures, views_energies, views_operators};

int64_t kw_get_schema_version(void)
{
    return KW_COUNT(steps);
}

static char *format_views_script(void)
{
    GString *sql = g_string_new("CREATE VIEW counter_sources (name, draws_power) AS VALUES");
    for (size_t i = 0; i < kw_counter_source_count; i++)
        g_string_append_printf(sql, "%s ('%s', %d)", i ? "," : "", kw_counter_sources[i].name,
                               kw_counter_sources[i].draws_power);
    g_string_append(sql, ";\n");
    for (size_t i = 0; i < KW_COUNT(views); i++)
        g_string_append(sql, views[i]);
    return g_string_free(sql, FALSE);
}

static void create_views(kw_db *db)
{
    g_autofree char *sql = format_views_script();
    kw_db_execute_script(db, sql);
}

static void hash_string(GChecksum *checksum, const char *text)
{
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
}

char *kw_compute_schema_checksum(kw_db *db)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree char *views_script = format_views_script();
    hash_string(checksum, views_script);
    for (size_t i = 0; i < KW_COUNT(steps); i++)
        hash_string(checksum, steps[i]);
    sqlite3_stmt *row = kw_db_query(
        db, "SELECT sql FROM main.sqlite_schema WHERE sql NOT NULL ORDER BY name", nullptr);
    while (kw_db_step(db, row))
        hash_string(checksum, kw_get_column_text(row, 0));
    return g_strdup(g_checksum_get_string(checksum));
}

bool kw_has_unmodified_schema(kw_db *db)
{
    g_autofree char *checksum = kw_compute_schema_checksum(db);
    return strcmp(checksum, KW_SCHEMA_CHECKSUM) == 0 && !db->failed;
}

/* With legacy_alter_table off, renaming a table checks every view, and fails if a user's view
 * selects from one of kernwatt's dropped views. Defensive mode forbids writable_schema. */
static void apply_step(kw_db *db, size_t index)
{
    if (db->failed)
        return;
    kw_db_execute_script(db, "PRAGMA legacy_alter_table = ON");
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DEFENSIVE, 0, nullptr);
    kw_db_execute_script(db, steps[index]);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
}

static void collect_objects(kw_db *db, kw_reference_schema *reference)
{
    enum { TYPE, NAME, SQL };
    sqlite3_stmt *row = kw_db_query(
        db, "SELECT type, name, sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'", nullptr);
    while (kw_db_step(db, row)) {
        const char *type = kw_get_column_text(row, TYPE);
        char *name = (char *)g_intern_string(kw_get_column_text(row, NAME));
        char *sql = (char *)g_intern_string(kw_get_column_text(row, SQL));
        if (strcmp(type, "view") == 0)
            g_hash_table_insert(reference->views, name, sql);
        else
            g_hash_table_add(reference->statements, sql);
        if (strcmp(type, "table") == 0)
            g_hash_table_add(reference->tables, name);
    }
}

const kw_reference_schema *kw_get_reference_schema(kw_error *err)
{
    static struct {
        kw_reference_schema schema;
        kw_error error;
        bool is_built;
        gsize is_initialized;
    } reference_cache;
    if (g_once_init_enter(&reference_cache.is_initialized)) {
        g_autoptr(kw_db) db = kw_db_open_memory();
        reference_cache.schema =
            (kw_reference_schema){.tables = g_hash_table_new(g_str_hash, g_str_equal),
                                  .views = g_hash_table_new(g_str_hash, g_str_equal),
                                  .statements = g_hash_table_new(g_str_hash, g_str_equal)};
        for (size_t i = 0; i < KW_COUNT(steps); i++) {
            apply_step(db, i);
            collect_objects(db, &reference_cache.schema);
        }
        create_views(db);
        collect_objects(db, &reference_cache.schema);
        reference_cache.is_built = kw_db_check(db, &reference_cache.error);
        g_once_init_leave(&reference_cache.is_initialized, 1);
    }
    if (!reference_cache.is_built)
        *err = reference_cache.error;
    return reference_cache.is_built ? &reference_cache.schema : nullptr;
}

static bool drop_views(kw_db *db, kw_error *err)
{
    const kw_reference_schema *reference = kw_get_reference_schema(err);
    if (!reference)
        return false;
    g_autoptr(GList) view_names = g_hash_table_get_keys(reference->views);
    for (const GList *name = view_names; name; name = name->next) {
        g_autofree char *sql = g_strconcat("DROP VIEW IF EXISTS ", name->data, nullptr);
        kw_db_execute_script(db, sql);
    }
    return true;
}

bool kw_migrate_schema(kw_db *db, int64_t version, kw_error *err)
{
    if (version && !drop_views(db, err))
        return false;
    for (size_t i = (size_t)version; i < KW_COUNT(steps); i++)
        apply_step(db, i);
    create_views(db);
    g_autofree char *sql = g_strdup_printf("PRAGMA user_version = %zu", KW_COUNT(steps));
    kw_db_execute_script(db, sql);
    return kw_db_check(db, err);
}
