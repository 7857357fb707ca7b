#include "report/folded.h"

#include "common/log.h"
#include "db/range_results.h"
#include "prediction/range_stacks.h"
#include "prediction/selection.h"

#include <math.h>

typedef struct {
    GString *text;
    GHashTable *short_names;
    size_t omitted_count;
} stack_writer;

/* A semicolon would start another frame, and a control character another line. */
static void append_frame(GString *text, const char *name)
{
    for (; *name; name++)
        g_string_append_c(text, *name == ';' ? ',' : g_ascii_iscntrl(*name) ? ' ' : *name);
}

static void append_parent_frames(GString *text, char *const *names)
{
    for (; *names; names++) {
        append_frame(text, *names);
        g_string_append_c(text, ';');
    }
}

static void append_stack(stack_writer *writer, const char *gpu, const kw_stack *stack)
{
    const double energy_uj = round(1e6 * stack->energy_j);
    writer->omitted_count += isnan(energy_uj) != 0;
    if (!(energy_uj > 0))
        return;
    g_auto(GStrv) ranges = g_strsplit(stack->path ? stack->path : "", " > ", -1),
                  modules = kw_list_module_frames(stack);
    g_autofree char *operator_frame = kw_format_operator_frame(stack);
    append_parent_frames(writer->text, (char *[]){(char *)gpu, nullptr});
    append_parent_frames(writer->text, ranges);
    append_parent_frames(writer->text, modules);
    append_parent_frames(writer->text, (char *[]){operator_frame, nullptr});
    if (stack->kernel)
        append_frame(writer->text, g_hash_table_lookup(writer->short_names, stack->kernel));
    else
        g_string_append_printf(writer->text, "(%s)", stack->kind);
    g_string_append_printf(writer->text, " %.0f\n", energy_uj);
}

bool kw_write_folded_stacks(FILE *out, kw_model_resolver *resolver, int64_t run, const char *range,
                            kw_error *err)
{
    kw_db *db = resolver->db;
    g_autoptr(kw_prediction_inputs) inputs =
        kw_read_prediction_inputs(resolver, run, (kw_input_options){}, err);
    g_autofree char *path = inputs && range ? kw_find_range_path(db, run, range, err) : nullptr;
    if (!inputs || (range && !path) || !kw_check_range_kernels(db, run, err))
        return false;
    g_autoptr(GString) text = g_string_new("");
    g_autoptr(GHashTable) short_names = kw_shorten_input_names(inputs);
    stack_writer writer = {.text = text, .short_names = short_names};
    for (guint i = 0; i < inputs->entries->len; i++) {
        const kw_prediction_input *input = &g_array_index(inputs->entries, kw_prediction_input, i);
        g_autoptr(GArray) stacks = kw_compute_range_stacks(input, path);
        const char *gpu = input->gpu->uuid ? input->gpu->uuid : input->gpu->device;
        for (guint s = 0; s < stacks->len; s++)
            append_stack(&writer, inputs->gpus->len > 1 ? gpu : nullptr,
                         &g_array_index(stacks, kw_stack, s));
    }
    if (!kw_db_check(db, err))
        return false;
    if (!text->len)
        return kw_fail(err,
                       "run %lld has no predicted energy%s%s, so it has no stacks; kernwatt "
                       "predict gives the cause",
                       (long long)run, path ? " in the range " : "", path ? path : "");
    if (writer.omitted_count)
        kw_log_message("omitted %zu stacks whose kernels have no counts, and so no energy",
                       writer.omitted_count);
    fputs(text->str, out);
    return true;
}
