/* The parameter grid of a sweep, and the substitution of its values for {NAME} placeholders. */
#pragma once

#include "common/error.h"

#include <glib.h>

constexpr int KW_MAX_PARAMETERS = 16;
constexpr int KW_MAX_VALUES = 256;
constexpr int KW_MAX_TRIALS = 100000;

/* Zero-initialise it. `names` and `values` are NULL-terminated. */
typedef struct {
    size_t parameter_count;
    char *names[KW_MAX_PARAMETERS + 1];
    GStrv values[KW_MAX_PARAMETERS + 1];
    GStrv redacted_values[KW_MAX_PARAMETERS]; /* set by kw_grid_redact_values */
    bool is_used[KW_MAX_PARAMETERS];          /* by a placeholder, or as a GPU setting */
} kw_grid;

/* One value of each parameter. The strings belong to the grid. */
typedef struct {
    const char *names[KW_MAX_PARAMETERS + 1], *values[KW_MAX_PARAMETERS + 1];
    const char
        *redacted_values[KW_MAX_PARAMETERS + 1]; /* for everything that is stored or logged */
} kw_scenario;

/* `definition` is NAME=A,B..., where "\," is a comma within a value. */
bool kw_grid_add(kw_grid *grid, const char *definition, kw_error *err);
void kw_grid_clear(kw_grid *grid);

/* Returns a double, because the count can overflow size_t. */
double kw_grid_count_scenarios(const kw_grid *grid);

/* Detects a misspelling: fails if `texts` has an unknown placeholder and a parameter is unused. */
bool kw_grid_check_placeholders(kw_grid *grid, const GPtrArray *texts, kw_error *err);

/* Sets grid->redacted_values. All values of a parameter are credentials if its name is that of a
 * credential, or if its placeholder is in the position of one in `argv` or `texts`. Values that
 * become equal get the suffix #1, #2... Call it before kw_grid_get_scenario. */
void kw_grid_redact_values(kw_grid *grid, char *const *argv, const GPtrArray *texts);

/* The last parameter varies fastest with `index`. */
kw_scenario kw_grid_get_scenario(const kw_grid *grid, size_t index);

/* Returns `text` with each {NAME} replaced. Unknown names and ${NAME} are unchanged. */
char *kw_scenario_substitute(const kw_scenario *scenario, const char *text);

/* Returns NAME=VALUE for each parameter. */
GPtrArray *kw_scenario_list_assignments(const kw_scenario *scenario);

/* Returns the same with redacted values, as one space-separated string. */
char *kw_scenario_format_label(const kw_scenario *scenario);

/* Whether `text` starts with an identifier and an equals sign. */
bool kw_is_assignment(const char *text);
