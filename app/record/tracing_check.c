#include "app/record/tracing_check.h"

#include "app/record/gpu_probe.h"
#include "common/base.h"
#include "common/paths.h"
#include "profiler/capture/capture.h"
#include "profiler/capture/directory.h"
#include "profiler/recorder/recorder.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define CRASH_HINT "on a Jetson, run kernwatt as root"

/* Returns the capture of `kernwatt-workloads launch`, or NULL. */
static kw_capture *record_launch(const char *program, const char *directory, kw_error *err)
{
    const int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const kw_recording recording = {.argv = (char *[]){(char *)program, "launch", nullptr},
                                    .group = "doctor",
                                    .output_fd = MAX(null_fd, 0),
                                    .error_fd = MAX(null_fd, 0)};
    kw_clock_restart();
    const bool is_recorded = kw_record_program(&recording, directory, &(int){}, err);
    close(null_fd);
    return is_recorded ? kw_capture_read(directory, err) : nullptr;
}

/* Returns false only if tracing is at fault. `result` describes the outcome in either case. */
static bool try_traced_launch(const char *directory, kw_error *result)
{
    g_autofree char *program = kw_find_helper("kernwatt-workloads", result);
    if (!program) {
        kw_error_set(result, "no launch was tried, because kernwatt-workloads is not installed");
        return true;
    }
    g_autoptr(kw_capture) capture = record_launch(program, directory, result);
    if (!capture)
        return false;
    if (capture->exit_status == 128 + SIGSEGV)
        return kw_fail(result, "a traced program crashed; " CRASH_HINT);
    if (capture->exit_status) {
        kw_error_set(result, "no launch was tried, because `%s launch` fails", program);
        return true;
    }
    for (guint i = 0; i < capture->gpus->len; i++) {
        const kw_capture_gpu *gpu = capture->gpus->pdata[i];
        if (gpu->launches->len) {
            kw_error_set(result, "a launch was traced");
            return true;
        }
    }
    return kw_fail(result, "a kernel ran, but was not traced: %s",
                   capture->notes->len ? (const char *)capture->notes->pdata[0]
                                       : "CUPTI gave no record of it");
}

bool kw_probe_tracing(kw_sampler *sampler, kw_error *err)
{
    if (!kw_run_probe(sampler, "tracing", err))
        return kw_fail(err, "CUPTI crashed or hung as tracing was enabled; " CRASH_HINT);
    kw_probe_status *first = (kw_probe_status *)kw_sampler_find_status(sampler, "tracing", true);
    if (!first || strcmp(first->gpu, kw_sampler_find_status(sampler, "device", true)->gpu) != 0)
        return true;
    g_autofree char *prefix = g_build_filename(g_get_tmp_dir(), "kernwatt-doctor", nullptr);
    g_auto(kw_capture_directory) directory = {};
    if (!kw_capture_directory_create(&directory, prefix, err))
        return kw_wrap_error(err, "%s; set TMPDIR to a writable directory", err->message);
    kw_error result;
    first->ok = try_traced_launch(directory.path, &result);
    kw_capture_directory_delete(&directory);
    g_autofree char *text = first->text;
    first->text = g_strconcat(text, "; ", result.message, nullptr);
    return true;
}
