/* Small helpers that every directory uses. */
#pragma once

#include "common/clock.h"

#include <sys/wait.h>

#define KW_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Converts a status from waitpid as a shell does: 128 plus the signal for a killed process. */
static inline int kw_wait_status_to_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
