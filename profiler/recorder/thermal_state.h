/* Finds the file that holds one GPU's thermal calibration. */
#pragma once

#include <glib.h>

/* The path in the user's state directory, where a new calibration is written. */
char *kw_get_user_calibration_path(const char *uuid);

/* The user's file, or else the site's; NULL if neither exists. */
char *kw_find_calibration_path(const char *uuid);

/* The text of that file; NULL if there is none, and empty if it is unreadable or not text. */
char *kw_read_thermal_calibration(const char *uuid);
