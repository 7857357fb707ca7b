#include "profiler/recorder/run_records.h"

#include "common/base.h"
#include "profiler/capture/redact.h"
#include "profiler/recorder/thermal_state.h"

#include <stdio.h>

#define WINDOW_LINE_BYTES 4096

/* Only x86 has "model name" in /proc/cpuinfo. Other architectures give "host". */
static char *read_processor_name(void)
{
    g_autofree char *text = nullptr;
    g_auto(GStrv) parts =
        g_file_get_contents("/proc/cpuinfo", &text, nullptr, nullptr)
            ? g_regex_split_simple("^model name\\s*: (.*)$", text, G_REGEX_MULTILINE, 0)
            : nullptr;
    return g_strdup(parts && parts[0] && parts[1] ? parts[1] : "host");
}

void kw_write_processor_record(kw_stream *stream)
{
    g_autofree char *processor = read_processor_name();
    kw_stream_write_strings(stream, KW_REC_PROCESSOR, nullptr, 0, (const char *[]){processor}, 1);
}

void kw_write_run_records(kw_stream *stream, const kw_recording *options, int64_t start_ns)
{
    g_autofree char *command = kw_format_redacted_command(
                        options->stored_argv ? options->stored_argv : options->argv),
                    *name = kw_redact_text(options->name);
    const char *strings[] = {name ? name : command, options->group, command, g_get_host_name()};
    kw_stream_write_strings(stream, KW_REC_RUN, &(kw_rec_run){start_ns}, sizeof(kw_rec_run),
                            strings, KW_COUNT(strings));
    const kw_rank *rank = options->rank;
    if (rank && rank->job)
        kw_stream_write_strings(stream, KW_REC_JOB, &(kw_rec_job){rank->rank}, sizeof(kw_rec_job),
                                (const char *[]){rank->cluster ? rank->cluster : "", rank->job,
                                                 rank->step ? rank->step : "",
                                                 rank->user ? rank->user : "",
                                                 rank->account ? rank->account : ""},
                                5);
}

void kw_write_calibration_records(kw_stream *stream, const kw_sampler *sampler)
{
    for (guint i = 0; sampler->statuses && i < sampler->statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(sampler->statuses, kw_probe_status, i);
        g_autofree char *text = status->ok && strcmp(status->probe, "device") == 0
                                    ? kw_read_thermal_calibration(status->gpu)
                                    : nullptr;
        if (text)
            kw_stream_write_strings(stream, KW_REC_THERMAL_CALIBRATION, nullptr, 0,
                                    (const char *[]){status->gpu, text}, 2);
    }
}

static bool write_window_record(kw_stream *stream, char *line)
{
    kw_rec_window window;
    char *name = line;
    window.start_ns = g_ascii_strtoll(name, &name, 10);
    window.end_ns = g_ascii_strtoll(name, &name, 10);
    window.calls = (double)g_ascii_strtoll(name, &name, 10);
    if (*name != ' ' || !*g_strstrip(name) || !kw_rec_window_is_valid(&window))
        return false;
    kw_stream_write_strings(stream, KW_REC_WINDOW, &window, sizeof window, (const char *[]){name},
                            1);
    return true;
}

void kw_write_window_records(kw_stream *stream, const char *path)
{
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : nullptr;
    if (!file)
        return;
    char line[WINDOW_LINE_BYTES + 1];
    size_t length = 0;
    bool are_all_valid = true;
    for (int c = 0; c != EOF;) {
        c = getc(file);
        if (c != EOF && c != '\n' && c != '\r') {
            line[MIN(length, WINDOW_LINE_BYTES)] = (char)c;
            length++;
        } else if (length) {
            line[MIN(length, WINDOW_LINE_BYTES)] = '\0';
            are_all_valid &= strlen(line) == length && write_window_record(stream, line);
            length = 0;
        }
    }
    fclose(file);
    if (!are_all_valid)
        kw_stream_write_note(stream, "a line of $" KW_ENV_WINDOWS " was left out; write each as "
                                     "\"start_ns end_ns calls name\", in at most " G_STRINGIFY(
                                         WINDOW_LINE_BYTES) " bytes");
}
