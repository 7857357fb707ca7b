/* Estimating the labels of a run from windows of its launches. */
#include "analysis/analysis.h"
#include "tests/unit/small_capture.h"
#include "tests/unit/unit.h"

#include <glib/gstdio.h>

constexpr int LAYER_COUNT = 4;
constexpr int64_t LAUNCH_NS = 10'000;

/* `kernels` has a character for each launch: 'a' and 'b' are shapes of one kernel, and 'c' is
 * another kernel. `labels` has the launch's label as a digit, '.' if it is not labelled, or after
 * '|' a new window. */
static void write_tracer_stream(kw_stream *stream, const char *kernels, const char *labels)
{
    kw_stream_write_strings(stream, KW_REC_DEVICE, &(kw_rec_index){}, sizeof(kw_rec_index),
                            (const char *[]){"GPU-a"}, 1);
    for (uint32_t i = 0; i < 3; i++)
        kw_stream_write_strings(
            stream, KW_REC_SHAPE, &(kw_rec_shape){.grid = {i + 1, 1, 1}, .block = {32, 1, 1}},
            sizeof(kw_rec_shape), (const char *[]){i < 2 ? "gemm" : "other"}, 1);
    for (int i = 0; i < 2 * LAYER_COUNT; i++)
        kw_stream_write_strings(
            stream, KW_REC_LABEL, &(kw_rec_label){}, sizeof(kw_rec_label),
            (const char *[]){"aten::mm", "Net", (char[]){(char)('0' + i), 0}, "", ""}, 5);
    for (uint32_t i = 0; kernels[i]; i++, labels++) {
        if (*labels == '|') {
            kw_stream_write_record(stream, KW_REC_LABELLED_CALLS,
                                   &(kw_rec_labelled_call){.label = KW_LABEL_WINDOW_START},
                                   sizeof(kw_rec_labelled_call), nullptr, 0);
            labels++;
        }
        if (*labels != '.')
            kw_stream_write_record(stream, KW_REC_LABELLED_CALLS,
                                   &(kw_rec_labelled_call){i, (uint32_t)(*labels - '0')},
                                   sizeof(kw_rec_labelled_call), nullptr, 0);
        kw_stream_write_record(stream, KW_REC_LAUNCHES,
                               &(kw_rec_launch){.start_ns = ms_to_capture_ns(1) + 2 * LAUNCH_NS * i,
                                                .time_ns = LAUNCH_NS,
                                                .shape = (uint32_t)(kernels[i] - 'a')},
                               sizeof(kw_rec_launch), nullptr, 0);
        kw_stream_write_record(stream, KW_REC_CORRELATIONS, &i, sizeof i, nullptr, 0);
    }
}

/* `total_count` more launches of the shape 'a' are logged only as a total. */
static kw_capture *make_capture(const char *kernels, const char *labels, uint32_t total_count)
{
    g_autofree char *directory = g_dir_make_tmp("kernwatt-labels-XXXXXX", nullptr);
    kw_error err;
    kw_stream streams[3];
    static const char *const roles[] = {"recorder", "sampler", "tracer"};
    for (size_t i = 0; i < KW_COUNT(streams); i++)
        assert_true(kw_stream_open(&streams[i], directory, roles[i], &err));
    kw_write_run_records(&streams[0],
                         &(kw_recording){.argv = (char *[]){"labels", nullptr}, .group = "real"},
                         ms_to_capture_ns(0));
    kw_stream_write_record(&streams[0], KW_REC_RUN_END,
                           &(kw_rec_run_end){.end_ns = ms_to_capture_ns(SMALL_MS)},
                           sizeof(kw_rec_run_end), nullptr, 0);
    write_small_gpu_records(&streams[1], true);
    write_tracer_stream(&streams[2], kernels, labels);
    if (total_count)
        kw_stream_write_record(
            &streams[2], KW_REC_TOTALS,
            &(kw_rec_period){ms_to_capture_ns(SMALL_MS - 4), ms_to_capture_ns(SMALL_MS)},
            sizeof(kw_rec_period),
            &(kw_rec_total){.time_ns = LAUNCH_NS * total_count, .launches = total_count},
            sizeof(kw_rec_total));
    for (size_t i = 0; i < KW_COUNT(streams); i++)
        assert_true(kw_stream_close(&streams[i], true, &err));
    kw_capture *capture = kw_capture_read(directory, &err);
    for (size_t i = 0; i < KW_COUNT(streams); i++)
        g_remove(streams[i].path);
    g_rmdir(directory);
    return capture;
}

/* Checks the launch count of each label, followed by that of the unlabelled launches. */
static void assert_launch_counts(kw_capture *owned_capture, const char *expected)
{
    g_autoptr(kw_capture) capture = owned_capture;
    assert_non_null(capture);
    g_auto(kw_analysis) analysis = kw_analyze_capture(capture, KW_PRIMARY_TRACK);
    const kw_label_mixes *mixes = &g_array_index(analysis.gpus, kw_gpu_analysis, 0).label_mixes;
    double counts[2 * LAYER_COUNT] = {}, unlabelled_count = 0;
    for (guint s = 0; s < mixes->slices->len; s++) {
        const kw_slice_mix *slice = &g_array_index(mixes->slices, kw_slice_mix, s);
        unlabelled_count += slice->mix == KW_UNLABELLED_MIX ? slice->launch_count : 0;
        for (guint i = 0; i < mixes->shares->len; i++) {
            const kw_mix_share *share = &g_array_index(mixes->shares, kw_mix_share, i);
            if (share->mix == slice->mix)
                counts[share->label] += share->launch_fraction * slice->launch_count;
        }
    }
    g_autoptr(GString) actual = g_string_new("");
    for (size_t i = 0; i < KW_COUNT(counts); i++)
        g_string_append_printf(actual, "%.4g ", counts[i]);
    g_string_append_printf(actual, "+ %.4g", unlabelled_count);
    assert_string_equal(actual->str, expected);
}

TEST(a_fully_labelled_run_is_exact_without_being_periodic)
{
    assert_launch_counts(make_capture("aaaaaaaac", "001230124", 0), "3 2 2 1 1 0 0 0 + 0");
}

TEST(a_window_that_ends_within_an_iteration_does_not_favour_its_layers)
{
    /* The six labelled launches count for themselves, and the other 100 are divided equally. */
    assert_launch_counts(make_capture("aaaaaa", "012301", 100), "27 27 26 26 0 0 0 0 + 0");
}

TEST(the_start_of_a_later_window_is_not_trusted)
{
    assert_launch_counts(make_capture("aaaaaaaaaaaaaaaa", "01230123|7.012301", 0),
                         "4.5 4.5 3.5 3.5 0 0 0 0 + 0");
}

TEST(a_repetition_within_an_iteration_is_not_taken_for_one)
{
    assert_launch_counts(make_capture("aaaaaaaaaaaa", "01230123|000.", 0), "3 3 3 3 0 0 0 0 + 0");
}

TEST(an_unlabelled_shape_takes_the_labels_of_its_kernel)
{
    assert_launch_counts(make_capture("aaaaaaaabbbbcc", "01230123......", 0),
                         "3 3 3 3 0 0 0 0 + 2");
}

TEST(a_shape_that_is_labelled_in_a_part_of_an_iteration_takes_the_labels_of_its_kernel)
{
    assert_launch_counts(make_capture("aaaaaaaabbbb", "01230123|01..", 0), "3 3 3 3 0 0 0 0 + 0");
}

TEST(a_shape_with_new_labels_keeps_them)
{
    assert_launch_counts(make_capture("aaaaaaaabbbb", "01230123|45..", 0), "2 2 2 2 2 2 0 0 + 0");
}

TEST(a_call_with_an_undeclared_label_is_rejected)
{
    assert_null(make_capture("a", "9", 0));
}

RUN_TESTS(CASE(a_fully_labelled_run_is_exact_without_being_periodic),
          CASE(a_window_that_ends_within_an_iteration_does_not_favour_its_layers),
          CASE(the_start_of_a_later_window_is_not_trusted),
          CASE(a_repetition_within_an_iteration_is_not_taken_for_one),
          CASE(an_unlabelled_shape_takes_the_labels_of_its_kernel),
          CASE(a_shape_that_is_labelled_in_a_part_of_an_iteration_takes_the_labels_of_its_kernel),
          CASE(a_shape_with_new_labels_keeps_them),
          CASE(a_call_with_an_undeclared_label_is_rejected))
