/*
 * Variables as NCCL reads them: from the environment, else the user's nccl.conf, else the site's.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct variable {
    bool is_set;
    char text[PATH_MAX];
};

struct variable variable_get(const char *name);

/* Copies what those files set into the environment, as NCCL does before it loads a plugin. */
void variable_export_files(void);
