#include "analysis/label_windows.h"

/* Such launches decide only for a kernel that no whole iteration has. */
constexpr double PARTIAL_ITERATION_WEIGHT = 1e-9;
/* A window's period is an iteration if it is at least this fraction of the longest period. Shorter
 * ones are repetitions within an iteration. */
constexpr double MIN_PERIOD_FRACTION = 0.5;

/* The calls that have one label, in one window. Indexes are of labels->launches. */
typedef struct {
    guint first_index, last_index, call_count;
} label_occurrences;

typedef struct {
    guint start_index, end_index;
    label_occurrences anchor; /* of the label that recurs after the most launches */
} label_window;

static double get_period(const label_occurrences *occurrences)
{
    return occurrences->call_count > 1
               ? (double)(occurrences->last_index - occurrences->first_index) /
                     (occurrences->call_count - 1)
               : 0;
}

/* `by_label` is a zeroed workspace with an element for each label, and is zeroed again. */
static label_window analyze_window(const GArray *launch_array, guint start_index,
                                   label_occurrences *by_label)
{
    const kw_labelled_launch *launches = (const kw_labelled_launch *)(void *)launch_array->data;
    label_window window = {.start_index = start_index, .end_index = start_index};
    for (guint i = start_index;
         i < launch_array->len && launches[i].window == launches[start_index].window; i++) {
        window.end_index = i + 1;
        if (i > start_index && launches[i].call_index == launches[i - 1].call_index)
            continue;
        label_occurrences *occurrences = &by_label[launches[i].label];
        if (!occurrences->call_count++)
            occurrences->first_index = i;
        occurrences->last_index = i;
    }
    for (guint i = start_index; i < window.end_index; i++) {
        label_occurrences *occurrences = &by_label[launches[i].label];
        if (get_period(occurrences) > get_period(&window.anchor))
            window.anchor = *occurrences;
        *occurrences = (label_occurrences){};
    }
    return window;
}

kw_launch_weight *kw_weight_labelled_launches(const kw_capture_labels *labels)
{
    g_autofree label_occurrences *by_label = g_new0(label_occurrences, labels->labels->len);
    g_autoptr(GArray) windows = g_array_new(FALSE, FALSE, sizeof(label_window));
    double max_period = 0;
    for (guint start_index = 0; start_index < labels->launches->len;) {
        const label_window window = analyze_window(labels->launches, start_index, by_label);
        g_array_append_val(windows, window);
        max_period = MAX(max_period, get_period(&window.anchor));
        start_index = window.end_index;
    }
    kw_launch_weight *weights = g_new0(kw_launch_weight, labels->launches->len);
    for (guint w = 0; w < windows->len; w++) {
        const label_window *window = &g_array_index(windows, label_window, w);
        const label_occurrences *anchor = &window->anchor;
        const bool has_iterations =
            anchor->call_count && get_period(anchor) >= MIN_PERIOD_FRACTION * max_period;
        for (guint i = window->start_index; i < window->end_index; i++) {
            const bool is_after_anchor = has_iterations && i >= anchor->first_index;
            weights[i] = (kw_launch_weight){
                .sample_weight =
                    is_after_anchor && i < anchor->last_index ? 1 : PARTIAL_ITERATION_WEIGHT,
                .is_reliable =
                    is_after_anchor ||
                    g_array_index(labels->launches, kw_labelled_launch, i).is_in_first_window};
        }
    }
    return weights;
}
