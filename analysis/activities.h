/* Sums one GPU's run by activity: each kernel, each kind of copy, idle time and untraced work. */
#pragma once

#include "analysis/timeline.h"
#include "models/attribution/attribute.h"

/* An activity's totals in one clock state. */
typedef struct {
    kw_gpu_state state; /* time_s counts time shared by concurrent launches only in proportion */
    double counts[];
} kw_state_totals;

typedef struct {
    const char *kind;
    char *name; /* demangled; NULL for idle and untraced work */
    int64_t launch_count;
    int64_t estimated_count;        /* the part of launch_count that ran between bursts */
    double time_s;                  /* summed over launches */
    double uncertainty;             /* as in kw_attribution; NAN if its counts are unknown */
    kw_state_totals **state_totals; /* for each clock state; NULL if the activity never ran in it */
} kw_activity;

/* The totals of one launch cluster, or of idle or untraced time, in one clock state. */
typedef struct {
    uint32_t activity_index, clock_state;
    uint32_t shape_index;  /* valid if the activity has a name */
    double time_s, work_s; /* sums of the fields of kw_overlap_entry */
    double uncertain_s;    /* time_s, weighted by the attribution uncertainty */
    double counts[];
} kw_slice;

enum { KW_IDLE, KW_UNTRACED }; /* the indexes of the first two activities */

typedef struct {
    GArray *items;              /* kw_activity */
    uint32_t *activity_indexes; /* for each shape; 0 if it was not launched on this GPU */
    int64_t *launch_counts;     /* for each shape */
    uint32_t clock_state_count;
    GPtrArray *slices;         /* kw_slice; they add up to the activities' state_totals */
    uint32_t *slice_positions; /* see kw_get_slice_position */
} kw_activities;

/* Points to the index in `slices` plus one, or to 0 if the class's cluster never ran in that state.
 */
static inline uint32_t *kw_get_slice_position(const kw_activities *activities,
                                              const kw_phase_class *class, uint32_t clock_state)
{
    return &activities->slice_positions[(size_t)class->first_phase * activities->clock_state_count +
                                        clock_state];
}

uint32_t kw_get_activity_index(const kw_activities *activities, const kw_overlap *overlap,
                               uint32_t class_id);

/* Also fills in the rates in `attribution` of classes that no sample covers. */
kw_activities kw_sum_activities(const kw_timeline *timeline, const kw_overlap *overlap,
                                kw_attribution *attribution, const GArray *shapes);
void kw_activities_free(kw_activities *activities);
