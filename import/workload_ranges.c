#include "import/workload_ranges.h"

#include "common/clock_range.h"

constexpr double MAX_GPU_W = 3000;      /* twice the power limit of a B300 */
constexpr double MAX_MACHINE_W = 30000; /* twice that of a DGX B200 */
/* A Jetson's GPU rail draws under MIN_ACTIVE_W, but only at clocks under ACTIVE_MHZ. */
constexpr double MIN_ACTIVE_W = 1.5;
constexpr double ACTIVE_MHZ = 400;

static void check_row(kw_line_reader *reader, const kw_workload_row *row)
{
    const kw_observation *values = &row->observation;
    const struct {
        const char *name;
        double value, min, max;
        const char *unit;
    } ranges[] = {
        {"core_mhz", values->core_mhz, KW_MIN_CLOCK_MHZ, KW_MAX_CLOCK_MHZ, "in MHz"},
        {"mem_mhz", values->mem_mhz, KW_MIN_CLOCK_MHZ, KW_MAX_CLOCK_MHZ, "in MHz"},
        {"power_limit_w", row->limit_w, MIN_ACTIVE_W, MAX_GPU_W, "in watts"},
        {"temperature_c", values->temperature_c, -200, 150, "in degrees Celsius"},
        {"busy_share", values->busy, 0, 1.5,
         "as a fraction"}, /* the margin is for overlapping launches */
    };
    for (size_t i = 0; i < KW_COUNT(ranges); i++)
        if (ranges[i].value < ranges[i].min || ranges[i].value > ranges[i].max)
            kw_reject_file(reader, "line %zu: %s is %g, outside the range %g to %g; give it %s",
                           row->source_line, ranges[i].name, ranges[i].value, ranges[i].min,
                           ranges[i].max, ranges[i].unit);
}

/* Counts the rows of one device and scope that have a measured power. */
typedef struct {
    size_t row_count, high_count, low_count;
} power_tally;

static bool is_power_high(const kw_workload_row *row)
{
    return row->observation.power_w >
           (strcmp(row->scope, "machine") == 0 ? MAX_MACHINE_W : MAX_GPU_W);
}

static bool is_power_low(const kw_workload_row *row)
{
    return row->observation.power_w < MIN_ACTIVE_W && row->observation.core_mhz >= ACTIVE_MHZ &&
           strcmp(row->scope, "rail") != 0;
}

static power_tally *find_or_add_tally(GHashTable *tallies, const kw_workload_row *row)
{
    g_autofree char *key = g_strconcat(row->scope, " ", row->device, nullptr);
    power_tally *tally = g_hash_table_lookup(tallies, key);
    if (!tally) {
        tally = g_new0(power_tally, 1);
        g_hash_table_insert(tallies, g_steal_pointer(&key), tally);
    }
    return tally;
}

static void check_power(kw_line_reader *reader, const kw_workload_row *row,
                        const power_tally *tally)
{
    /* The threshold is a tenth of the rows, since most of a Jetson's are under MAX_GPU_W even in
     * mW. */
    if (is_power_high(row) && 10 * tally->high_count > tally->row_count &&
        (tally->high_count > 1 || tally->row_count <= 2))
        kw_reject_file(reader,
                       "line %zu: power_w is %g, too high for the scope %s in %zu of %zu rows; "
                       "give it in watts, not mW, or correct the scope column",
                       row->source_line, row->observation.power_w, row->scope, tally->high_count,
                       tally->row_count);
    if (is_power_low(row) && 2 * tally->low_count > tally->row_count)
        kw_reject_file(reader,
                       "line %zu: power_w is %g, too low for the scope %s in %zu of %zu rows; "
                       "give it in watts, not kW, or set the scope column to rail",
                       row->source_line, row->observation.power_w, row->scope, tally->low_count,
                       tally->row_count);
}

void kw_check_workload_ranges(kw_line_reader *reader, const kw_workload_row *rows, size_t row_count)
{
    g_autoptr(GHashTable) tallies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (const kw_workload_row *row = rows; row < rows + row_count; row++) {
        check_row(reader, row);
        power_tally *tally = find_or_add_tally(tallies, row);
        tally->row_count += row->observation.power_w > 0;
        tally->high_count += is_power_high(row);
        tally->low_count += is_power_low(row);
    }
    for (const kw_workload_row *row = rows; row < rows + row_count; row++)
        check_power(reader, row, find_or_add_tally(tallies, row));
}
