/* `tactus agent` */
#include "agent/agent.h"

#include "cli/service.h"
#include "cli/steering_flag.h"
#include "common/base/name.h"
#include "common/gate/doorbell.h"

#include <stdlib.h>
#include <unistd.h>

static int serve(struct agent_options options)
{
    struct log log = {.stream = stderr};
    struct error error;

    options.log = &log;
    options.wake_fd = service_prepare(false, &error);

    struct agent *agent = options.wake_fd >= 0 ? agent_create(&options, &error) : NULL;

    if (!agent)
        return command_failed(&error);
    log_info(&log, "listening at %s, as the host %s", options.socket_path, options.host);
    agent_run(agent);
    agent_flush(agent);
    agent_destroy(agent);
    return EXIT_SUCCESS;
}

static int run_agent(const struct command *command, int argc, char **argv)
{
    char host[NAME_BYTES] = "";
    struct agent_options options = {.socket_path = doorbell_path(),
                                    .host = host,
                                    .sysfs_root = "/sys",
                                    .reads_nics = true,
                                    .release_path = AGENT_RELEASE_PATH};
    const char *steering = NULL;
    const struct flag flags[] = {
        {"scheduler", "ENDPOINT,...", "tried in turn (default $TACTUS_SCHEDULER)",
         &options.schedulers},
        {"keys", "DIR", "from `tactus keygen`, or the file of an agent's key", &options.keys},
        {"socket", "PATH", "where jobs connect (default $TACTUS_AGENT, or /run/tactus/agent.sock)",
         &options.socket_path},
        {"host", "NAME", "this host's name in the fabric (default its host name)", &options.host},
        {"sysfs", "DIR", "where to read the NICs (default /sys)", &options.sysfs_root},
        {"nics", "NIC,...", "one for each of the host's links, in order (default: all that are up)",
         &options.nics},
        {"release-file", "PATH",
         "jobs here run free while it exists (default " AGENT_RELEASE_PATH ")",
         &options.release_path},
        STEERING_FLAG(steering),
        {0},
    };
    struct error error;

    gethostname(host, sizeof host - 1);
    command_parse(command, flags, argc, argv, NULL);
    options.schedulers = service_scheduler(command, options.schedulers);
    if (!steering_flag_parse(steering, &options.never_steers, &error))
        return command_wrong_call(command, "--steering: %s", error.text);
    if (!agent_check_options(&options, &error))
        return command_wrong_call(command, "%s", error.text);
    return serve(options);
}

const struct command agent_command = {
    .name = "agent",
    .usage = "--scheduler ENDPOINT [FLAGS]",
    .summary = "Report this host's collectives to the scheduler, and pass on its orders",
    .run = run_agent,
};
