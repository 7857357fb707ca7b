/* Imports workload tables, which have one row for each workload and pair of clocks. */
#pragma once

#include "import/reader/importer.h"

extern const kw_importer kw_table_importer;

/* True if `text` starts with the apostrophe that stops a spreadsheet from evaluating it as a
 * formula. The importer removes that apostrophe. */
bool kw_is_formula_escaped(const char *text);
