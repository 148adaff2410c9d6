/* `tactus doctor`: says whether a job started here would be coordinated, and if not, why. */
#include "cli/doctor/checkup.h"
#include "cli/launch/variable.h"
#include "cli/service.h"
#include "plugin/nccl/settings.h"

#include <stdlib.h>

static int run(const struct command *command, int argc, char **argv)
{
    const char *scheduler = NULL;
    const char *keys = NULL;
    const char *nccl_file = NULL;
    const char *json = NULL;
    const struct flag flags[] = {
        {"scheduler", "ENDPOINT", "the scheduler to ask; else TACTUS_SCHEDULER, else none",
         &scheduler},
        KEYS_FLAG(keys),
        {"nccl", "FILE", "the libnccl.so.2 that the job loads", &nccl_file},
        {"json", NULL, "print JSON", &json},
        {0},
    };
    struct operands operands;
    struct checkup checkup = {0};
    struct error error;

    command_parse(command, flags, argc, argv, &operands);
    variable_export_files();
    if (!nccl_file)
        nccl_find(&checkup.nccl, operands.words);
    else if (!nccl_open(&checkup.nccl, nccl_file, &error))
        return command_failed(&error);

    if (check_loading(&checkup))
        check_network(&checkup);
    check_settings(&checkup);
    check_daemons(&checkup, scheduler ? scheduler : setting_text("TACTUS_SCHEDULER"), keys);

    if (!json)
        checkup_print(&checkup, stdout);
    else if (!checkup_print_json(&checkup, stdout, &error))
        return command_failed(&error);
    return checkup_has_failed(&checkup) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "[--scheduler ENDPOINT] [--json] [-- COMMAND...]",
    .summary = "Check that a job started here would be coordinated",
    .details = "Run it in the job's environment. COMMAND is not run: it helps to find the job's\n"
               "NCCL. The exit status is 1 if any check fails.",
    .flags_come_first = true,
    .run = run,
};
