#include "cli/service.h"

#include "common/rpc/endpoints.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>

int service_prepare(bool reloads, struct error *error)
{
    sigset_t stops;

    /* The scheduler has one for each agent. */
    command_allow_max_descriptors();
    /* Losing the reader of the log is no reason to stop. */
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    if (reloads)
        sigaddset(&stops, SIGHUP);
    sigprocmask(SIG_BLOCK, &stops, NULL);

    const int fd = signalfd(-1, &stops, SFD_CLOEXEC);

    if (fd < 0)
        error_format(error, "cannot watch for signals: %s", strerror(errno));
    return fd;
}

const char *service_scheduler(const struct command *command, const char *flag_value)
{
    const char *value = flag_value ? flag_value : getenv("TACTUS_SCHEDULER");

    if (!value)
        exit(command_wrong_call(command, "give --scheduler ENDPOINT"));
    return value;
}

const char *service_endpoint(const struct command *command, const char *flag_value)
{
    const char *endpoint = service_scheduler(command, flag_value);
    struct error error;

    if (!endpoints_check(endpoint, &error))
        exit(command_wrong_call(command, "%s", error.text));
    return endpoint;
}
