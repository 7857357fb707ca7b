#include "cli/output/range_table.h"

#include "app/range_queries.h"
#include "cli/cost_options.h"
#include "db/range_results.h"

bool kw_print_ranges(const kw_invocation *invocation, kw_db *db, int64_t run, const char *range,
                     int top_count, kw_error *err)
{
    g_autofree char *path = range ? kw_find_range_path(db, run, range, err) : nullptr;
    if (range && !path)
        return false;
    const kw_range_query query = {.run = run, .path = path, .cost_rates = kw_get_cost_rates()};
    const bool is_aligned = invocation->format == KW_FORMAT_TABLE;
    const int64_t range_count = kw_count_ranges(db, &query);
    kw_table table = kw_table_open(invocation->out, invocation->format);
    kw_table_add_query(&table, db,
                       is_aligned ? kw_query_top_ranges(db, &query, top_count)
                                  : kw_query_ranges(db, &query));
    kw_table_close(&table);
    if (!kw_check_has_ranges(db, run, err))
        kw_log_message("%s", err->message);
    else if (top_count && range_count > top_count && is_aligned)
        kw_log_message("%lld more ranges are omitted; --top 0 shows all",
                       (long long)(range_count - top_count));
    return kw_db_check(db, err);
}
