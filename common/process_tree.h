/* Reads the parents of processes from /proc. It needs no GLib. */
#pragma once

#include <sys/types.h>

/* Returns 0 if `pid` has no parent, or is not visible in this PID namespace. */
pid_t kw_read_parent_pid(pid_t pid);

/* A process is its own descendant. */
bool kw_is_descendant(pid_t pid, pid_t ancestor);
