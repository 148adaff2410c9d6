/* `tactus pipe` */
#include "stage/pipe.h"
#include "cli/transfer_flags.h"
#include "common/base/clock.h"
#include "common/base/units.h"

#include <stdlib.h>

static int run_pipe(const struct command *command, int argc, char **argv)
{
    struct transfer_flags given = {0};
    const char *size = NULL;
    const struct flag flags[] = {
        TRANSFER_FLAGS(given, "read"),
        {"size", "SIZE", "about how much will come, such as 20GB (default: a file's own)", &size},
        {0},
    };
    struct pipe_ends ends;
    struct error error;

    command_parse(command, flags, argc, argv, NULL);

    const struct transfer_plan plan = transfer_flags_apply(command, &given);

    if (!pipe_examine(&ends, &error))
        return command_failed(&error);

    uint64_t size_bytes = ends.input_bytes;

    if (size && !units_parse_bytes(size, &size_bytes, &error))
        return command_wrong_call(command, "--size: %s", error.text);
    if (given.by && !size && !S_ISREG(ends.input.st_mode))
        return command_wrong_call(command, "--by needs --size, unless the input is a file");

    const int64_t started_ns = clock_now_ns();
    struct tactus_transfer *transfer =
        tactus_transfer_begin(given.peer, plan.direction, size_bytes, plan.within_ns);

    if (!pipe_copy(&ends, transfer, &error))
        return command_failed(&error);
    transfer_flags_remark_if_late(&plan, started_ns);
    return EXIT_SUCCESS;
}

const struct command pipe_command = {
    .name = "pipe",
    .usage = "--peer HOST [FLAGS]",
    .summary = "Copy standard input to standard output, between the jobs' collectives",
    .details =
        "  aws s3 cp s3://data/shard.tar - | tactus pipe --peer gateway | tar -x\n"
        "  tar -c run | tactus pipe --peer gateway --direction write | rclone rcat s3:b/x\n\n"
        "It finds the job's name, the agent and the scheduler as the plugin does, and runs\n"
        "free without them.",
    .run = run_pipe,
};
