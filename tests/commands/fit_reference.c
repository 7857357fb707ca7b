/* Prints the calibration that `kernwatt calibrate --no-meter` fits, for a stored reference run.
 *
 *   fit_reference DATABASE MODEL */
#include "app/thermal_training.h"
#include "app/training.h"
#include "models/power/model_file.h"
#include "models/thermal/thermal_file.h"

int main(int argc, char **argv)
{
    kw_error error = {.message = "usage: fit_reference DATABASE MODEL"};
    g_autoptr(kw_db) db = argc == 3 ? kw_db_open(argv[1], KW_DB_READ, &error) : nullptr;
    json_auto_t *model = db ? kw_model_load(argv[2], &error) : nullptr;
    kw_thermal_model thermal;
    if (!model ||
        !kw_train_thermal_model(db, &(kw_thermal_training){.document = model, .reference_run = 1},
                                &thermal, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    json_auto_t *calibration = json_object();
    kw_write_thermal_model(calibration, &thermal);
    return !kw_write_model_document(stdout, calibration, &error);
}
