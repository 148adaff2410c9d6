/* Finds the programs and libraries that the testbed starts, in a build tree or an installation. */
#pragma once

#include "common/base/error.h"
#include "testbed/options.h"

#include <limits.h>

/* A folder's path, and a file's name in it. */
#define PROGRAM_PATH_BYTES (PATH_MAX + NAME_MAX)

struct programs {
    char program[PATH_MAX];
    char plugin_path[PROGRAM_PATH_BYTES];
    char vendor_path[PROGRAM_PATH_BYTES];
    char emulator_path[PROGRAM_PATH_BYTES];
    char gpu_job_path[PROGRAM_PATH_BYTES];
};

/* Points the options' paths into `programs`. Only the plugin and this program have to exist. */
bool programs_find(struct programs *programs, struct testbed_options *options, struct error *error);
