/* Includes and macros common to all unit tests. */
#pragma once

#include "common/base.h"

#include <glib.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* Unlike assert_float_equal, it is in double precision and fails on NAN. */
#define assert_near(value, expected, tolerance)                                                    \
    do {                                                                                           \
        const double actual_value = (value), expected_value = (expected);                          \
        if (!(fabs(actual_value - expected_value) <= (tolerance)))                                 \
            fail_msg("%s is %.10g; expected %.10g", #value, actual_value, expected_value);         \
    } while (0)

#define TEST(name) static void name(void **)

#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        cmocka_set_message_output(CM_OUTPUT_TAP);                                                  \
        return cmocka_run_group_tests(tests, nullptr, nullptr);                                    \
    }

#define CASE cmocka_unit_test
