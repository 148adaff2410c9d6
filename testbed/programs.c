#include "testbed/programs.h"

#include "plugin/launch/launch.h"
#include "testbed/emulator/emulator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VENDOR_FILE "libtactus-testbed-vendor.so"
#define GPU_JOB_FILE "tactus-gpu-job"

static void name_neighbour(char *path, size_t capacity, const char *file, const char *name)
{
    snprintf(path, capacity, "%.*s%s", (int)(basename(file) - file), file, name);
}

bool programs_find(struct programs *programs, struct testbed_options *options, struct error *error)
{
    struct rank_options *ranks = &options->ranks;
    char folder[PATH_MAX];
    char library[PATH_MAX];

    if (!launch_find_plugin(folder, error))
        return false;
    snprintf(programs->plugin_path, sizeof programs->plugin_path, "%s/" PLUGIN_FILE, folder);
    snprintf(programs->vendor_path, sizeof programs->vendor_path, "%s/" VENDOR_FILE, folder);
    /* An installation's folder for jobs holds only links, and none to the emulator. */
    if (!realpath("/proc/self/exe", programs->program) || !realpath(programs->plugin_path, library))
        return error_set(error, "cannot find this program; is /proc mounted?");
    name_neighbour(programs->emulator_path, sizeof programs->emulator_path, library,
                   EMULATOR_LIBRARY);
    name_neighbour(programs->gpu_job_path, sizeof programs->gpu_job_path, programs->program,
                   GPU_JOB_FILE);
    options->program = programs->program;
    ranks->plugin_path = programs->plugin_path;
    ranks->vendor_path = programs->vendor_path;
    ranks->emulator_path = programs->emulator_path;
    ranks->gpu_job_path = programs->gpu_job_path;
    return true;
}
