#include "cli/output/workload_table.h"

#include "app/workload_export.h"
#include "import/workload_table.h"

#include <math.h>

/* Writes as many digits as a round trip needs. */
static void add_number(kw_table *table, double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    if (isfinite(value) && value > 0 && g_ascii_strtod(text, nullptr) != value)
        snprintf(text, sizeof text, "%.17g", value);
    kw_table_add_cell(table, isfinite(value) && value > 0 ? KW_TEXT(text) : KW_REAL(value));
}

/* The CSV writer escapes a spreadsheet formula with an apostrophe, which `import` removes. Text
 * that already looks escaped needs a second apostrophe. */
static char *escape_text(const char *text)
{
    return g_strconcat(kw_is_formula_escaped(text) ? "'" : "", text, nullptr);
}

static void on_column(void *table, const char *name)
{
    g_autofree char *escaped = escape_text(name);
    kw_table_add_column(table, escaped);
}

static void on_field(void *table, kw_value value)
{
    if (value.type == SQLITE_TEXT) {
        g_autofree char *escaped = escape_text(value.bytes);
        kw_table_add_cell(table, KW_TEXT(escaped));
    } else {
        add_number(table, value.real);
    }
}

bool kw_write_workload_table(FILE *out, kw_db *db, int64_t run, const char *range, kw_error *err)
{
    kw_table table = kw_table_open(out, KW_FORMAT_CSV);
    const kw_export_sink sink = {.on_column = on_column, .on_field = on_field, .context = &table};
    const bool ok = kw_export_workloads(db, run, range, sink, err);
    kw_table_close(&table);
    return ok;
}
