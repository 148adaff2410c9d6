#include "testbed/programs.h"

#include "plugin/launch/launch.h"
#include "testbed/emulator/emulator.h"

#include <stdlib.h>
#include <string.h>

#define VENDOR_FILE "libtactus-testbed-vendor.so"
#define GPU_JOB_FILE "tactus-gpu-job"

static struct text neighbour(const char *file, const char *name)
{
    return text_format("%.*s%s", (int)(basename(file) - file), file, name);
}

bool programs_find(struct programs *programs, struct testbed_options *options, struct error *error)
{
    struct rank_options *ranks = &options->ranks;
    char folder[PATH_MAX];
    char library[PATH_MAX];

    if (!launch_find_plugin(folder, error))
        return false;
    programs->plugin_path = text_format("%s/" PLUGIN_FILE, folder);
    programs->vendor_path = text_format("%s/" VENDOR_FILE, folder);
    /* An installation's folder for jobs holds only links, and none to the emulator. */
    if (!realpath("/proc/self/exe", programs->program) ||
        !realpath(programs->plugin_path.text, library))
        return error_set(error, "cannot find this program; is /proc mounted?");
    programs->emulator_path = neighbour(library, EMULATOR_LIBRARY);
    programs->gpu_job_path = neighbour(programs->program, GPU_JOB_FILE);
    options->program = programs->program;
    ranks->plugin_path = programs->plugin_path.text;
    ranks->vendor_path = programs->vendor_path.text;
    ranks->emulator_path = programs->emulator_path.text;
    ranks->gpu_job_path = programs->gpu_job_path.text;
    return true;
}
