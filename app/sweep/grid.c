#include "app/sweep/grid.h"

#include "profiler/capture/redact.h"

#define NAME_PATTERN "[A-Za-z_][A-Za-z0-9_]*"

bool kw_is_assignment(const char *text)
{
    return g_regex_match_simple("^" NAME_PATTERN "=", text, G_REGEX_RAW, 0);
}

static size_t find_name_index(const char *const *names, const char *name)
{
    size_t index = 0;
    while (names[index] && strcmp(names[index], name) != 0)
        index++;
    return index;
}

static bool check_values(const char *name, GStrv values, kw_error *err)
{
    if (g_strv_length(values) > KW_MAX_VALUES)
        return kw_fail_usage(err, "parameter %s has over %d values; split the sweep", name,
                             KW_MAX_VALUES);
    if (!*values || g_strv_contains((const char *const *)values, ""))
        return kw_fail_usage(
            err, "parameter %s has an empty value; separate its values by single commas", name);
    for (GStrv value = values; *value; value++)
        if (g_strv_contains((const char *const *)value + 1, *value))
            return kw_fail_usage(err,
                                 "parameter %s has the value %s twice; for repeats, use --repeat",
                                 name, *value);
    return true;
}

bool kw_grid_add(kw_grid *grid, const char *definition, kw_error *err)
{
    if (!kw_is_assignment(definition))
        return kw_fail_usage(
            err, "invalid --param %s: expected NAME=A,B..., with a name of letters, digits and _",
            definition);
    if (grid->parameter_count == KW_MAX_PARAMETERS)
        return kw_fail_usage(err, "a sweep has at most %d parameters; split it", KW_MAX_PARAMETERS);
    g_auto(GStrv) parts = g_strsplit(definition, "=", 2);
    if (g_strv_contains((const char *const *)grid->names, parts[0]))
        return kw_fail_usage(
            err, "parameter %s is defined twice; list all its values in one --param", parts[0]);
    GStrv values = g_regex_split_simple("\\s*(?<!\\\\),\\s*", parts[1], G_REGEX_RAW, 0);
    for (GStrv value = values; *value; value++) {
        GString *text = g_string_new(*value);
        g_string_replace(text, "\\,", ",", 0);
        g_free(*value);
        *value = g_string_free(text, FALSE);
    }
    grid->names[grid->parameter_count] = g_strdup(parts[0]);
    grid->values[grid->parameter_count++] = values;
    return check_values(parts[0], values, err);
}

void kw_grid_clear(kw_grid *grid)
{
    for (size_t p = 0; p < grid->parameter_count; p++) {
        g_free(grid->names[p]);
        g_strfreev(grid->values[p]);
        g_strfreev(grid->redacted_values[p]);
    }
}

double kw_grid_count_scenarios(const kw_grid *grid)
{
    double scenario_count = 1;
    for (size_t p = 0; p < grid->parameter_count; p++)
        scenario_count *= g_strv_length(grid->values[p]);
    return scenario_count;
}

static GRegex *compile_placeholder_regex(void)
{
    return g_regex_new("(?<!\\$)\\{(" NAME_PATTERN ")\\}", G_REGEX_RAW, 0, nullptr);
}

bool kw_grid_check_placeholders(kw_grid *grid, const GPtrArray *texts, kw_error *err)
{
    g_autoptr(GRegex) regex = compile_placeholder_regex();
    g_autofree char *unknown_name = nullptr;
    for (guint i = 0; i < texts->len; i++) {
        g_autoptr(GMatchInfo) match = nullptr;
        for (g_regex_match(regex, texts->pdata[i], 0, &match); g_match_info_matches(match);
             g_match_info_next(match, nullptr)) {
            g_autofree char *name = g_match_info_fetch(match, 1);
            const size_t p = find_name_index((const char *const *)grid->names, name);
            if (p < grid->parameter_count)
                grid->is_used[p] = true;
            else if (!unknown_name)
                unknown_name = g_steal_pointer(&name);
        }
    }
    for (size_t p = 0; unknown_name && p < grid->parameter_count; p++)
        if (!grid->is_used[p])
            return kw_fail_usage(
                err,
                "{%1$s} is not a parameter, and {%2$s} is unused; correct the spelling, "
                "or add --env '%2$s={%2$s}' if the program reads that variable",
                unknown_name, grid->names[p]);
    return true;
}

static size_t count_occurrences(const char *text, const char *substring)
{
    size_t count = 0;
    for (text = strstr(text, substring); text; text = strstr(text + 1, substring))
        count++;
    return count;
}

/* Substitutes a marker for the parameter `name`, and tests whether redaction removes it. */
static bool is_credential(const char *name, char *const *argv, const GPtrArray *texts)
{
    static const char marker[] = "marker0value";
    const kw_scenario scenario = {.names = {name}, .values = {marker}};
    const guint argc = g_strv_length((GStrv)argv);
    g_auto(GStrv) arguments = g_new0(char *, argc + texts->len + 2);
    for (guint i = 0; i < argc; i++)
        arguments[i] = kw_scenario_substitute(&scenario, argv[i]);
    g_auto(GStrv) redacted_argv = kw_redact_arguments(arguments);
    for (guint i = 0; i < texts->len; i++)
        arguments[argc + i] = kw_scenario_substitute(&scenario, texts->pdata[i]);
    arguments[argc + texts->len] = g_strconcat(name, "=", marker, nullptr);
    for (guint i = 0; arguments[i]; i++) {
        g_autofree char *redacted =
            i < argc ? g_strdup(redacted_argv[i]) : kw_redact_text(arguments[i]);
        if (count_occurrences(redacted, marker) < count_occurrences(arguments[i], marker))
            return true;
    }
    return false;
}

void kw_grid_redact_values(kw_grid *grid, char *const *argv, const GPtrArray *texts)
{
    for (size_t p = 0; p < grid->parameter_count; p++) {
        const bool is_secret = is_credential(grid->names[p], argv, texts);
        const guint value_count = g_strv_length(grid->values[p]);
        g_auto(GStrv) redacted = g_new0(char *, value_count + 1);
        bool has_duplicate = false;
        for (guint i = 0; i < value_count; i++) {
            char *value = is_secret ? g_strdup("REDACTED") : kw_redact_text(grid->values[p][i]);
            has_duplicate |= g_strv_contains((const char *const *)redacted, value);
            redacted[i] = value;
        }
        grid->redacted_values[p] = g_new0(char *, value_count + 1);
        for (guint i = 0; i < value_count; i++)
            grid->redacted_values[p][i] =
                has_duplicate && strcmp(redacted[i], grid->values[p][i]) != 0
                    ? g_strdup_printf("%s#%u", redacted[i], i + 1)
                    : g_strdup(redacted[i]);
    }
}

kw_scenario kw_grid_get_scenario(const kw_grid *grid, size_t index)
{
    kw_scenario scenario = {};
    for (size_t p = grid->parameter_count; p--;) {
        const size_t value_count = g_strv_length(grid->values[p]);
        scenario.names[p] = grid->names[p];
        scenario.values[p] = grid->values[p][index % value_count];
        scenario.redacted_values[p] = grid->redacted_values[p][index % value_count];
        index /= value_count;
    }
    return scenario;
}

static gboolean append_value(const GMatchInfo *match, GString *result, void *context)
{
    const kw_scenario *scenario = context;
    g_autofree char *placeholder = g_match_info_fetch(match, 0),
                    *name = g_match_info_fetch(match, 1);
    const char *value = scenario->values[find_name_index(scenario->names, name)];
    g_string_append(result, value ? value : placeholder);
    return FALSE;
}

char *kw_scenario_substitute(const kw_scenario *scenario, const char *text)
{
    g_autoptr(GRegex) regex = compile_placeholder_regex();
    return g_regex_replace_eval(regex, text, -1, 0, 0, append_value, (void *)scenario, nullptr);
}

GPtrArray *kw_scenario_list_assignments(const kw_scenario *scenario)
{
    GPtrArray *assignments = g_ptr_array_new_with_free_func(g_free);
    for (size_t p = 0; scenario->names[p]; p++)
        g_ptr_array_add(assignments,
                        g_strconcat(scenario->names[p], "=", scenario->values[p], nullptr));
    return assignments;
}

char *kw_scenario_format_label(const kw_scenario *scenario)
{
    GString *label = g_string_new("");
    for (size_t p = 0; scenario->names[p]; p++)
        g_string_append_printf(label, "%s%s=%s", p ? " " : "", scenario->names[p],
                               scenario->redacted_values[p]);
    return g_string_free(label, FALSE);
}
