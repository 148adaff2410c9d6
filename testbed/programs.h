/* Finds the programs and libraries that the testbed starts, in a build tree or an installation. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "testbed/options.h"

struct programs {
    char program[PATH_MAX];
    struct text plugin_path;
    struct text vendor_path;
    struct text emulator_path;
    struct text gpu_job_path;
};

/* Points the options' paths into `programs`. Only the plugin and this program have to exist. */
bool programs_find(struct programs *programs, struct testbed_options *options, struct error *error);
