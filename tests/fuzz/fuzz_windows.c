/* A libFuzzer harness for the windows file. The run must be stored for any content of it. */
#include "import/recording.h"
#include "profiler/capture/file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/small_capture.h"

#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    kw_error err = {.message = "cannot write the capture"};
    mkdir("capture", 0700);
    kw_capture_remove_streams("capture", "");
    abort_on_failure(write_small_capture("capture", write_input_file(data, size), size % 2), &err);
    kw_db *db = begin_transaction();
    abort_on_failure(kw_store_recording(db, "capture", &(kw_stored_run){}, &err), &err);
    return roll_back_transaction(db);
}
