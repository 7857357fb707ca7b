#include "common/process_tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

pid_t kw_read_parent_pid(pid_t pid)
{
    static const char key[] = "PPid:";
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", (int)pid);
    FILE *file = fopen(line, "re");
    if (!file)
        return 0;
    pid_t parent = 0;
    while (!parent && fgets(line, sizeof line, file))
        if (strncmp(line, key, strlen(key)) == 0)
            parent = (pid_t)strtol(line + strlen(key), nullptr, 10);
    fclose(file);
    return parent;
}

bool kw_is_descendant(pid_t pid, pid_t ancestor)
{
    while (pid > 0 && pid != ancestor)
        pid = kw_read_parent_pid(pid);
    return pid > 0;
}
