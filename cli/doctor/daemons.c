/* Whether anyone would give a job its orders. */
#include "cli/doctor/checkup.h"
#include "common/gate/doorbell.h"
#include "common/gate/embedded.h"
#include "common/rpc/control.h"
#include "common/rpc/key_lookup.h"
#include "plugin/nccl/settings.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Connects and hangs up without handing over a page, so the agent sees no job. */
static bool knock(const char *path, struct error *error)
{
    struct sockaddr_un address;
    unsigned length;

    if (!doorbell_address(path, &address, &length, error))
        return false;

    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const bool is_heard = fd >= 0 && connect(fd, (struct sockaddr *)&address, length) == 0;

    if (!is_heard)
        error_format(error, "none at %s (%s)", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return is_heard;
}

static void check_embedded_agent(struct checkup *checkup, const char *absence)
{
    const char *plugin = checkup->plugin.path;
    char path[PATH_MAX];
    struct library agent;
    struct error error;

    snprintf(path, sizeof path, "%.*s" EMBEDDED_LIBRARY, (int)(basename(plugin) - plugin), plugin);
    if (!plugin[0] || probe_open(&agent, path, &error))
        checkup_ok(checkup, "agent", "%s; the job runs its own, as TACTUS_SCHEDULER is set",
                   absence);
    else
        checkup_fail(checkup, "agent",
                     "start `tactus agent` on this host, or install what is missing",
                     "%s, and the job cannot run its own: %s", absence, error.text);
}

/* `keys` is what the checkup was given for itself, which the job will not have. */
static void check_key_of_job(struct checkup *checkup, const char *keys)
{
    const char *path = key_path_from_environment();
    struct key key;
    struct error error;

    if (!path && (!keys || !*keys))
        return;
    if (path && key_for_job(&key, path, &error))
        checkup_ok(checkup, "key", "the job reports as tenant %s", key.identity.name);
    else
        checkup_fail(checkup, "key", "point TACTUS_KEYS at a key from `tactus keygen --tenant`",
                     "%s", path ? error.text : "the job has none; --keys is for this check alone");
}

/* Returns whether the host has one. */
static bool check_agent(struct checkup *checkup)
{
    struct error absence;

    if (knock(doorbell_path(), &absence)) {
        checkup_ok(checkup, "agent", "listens at %s", doorbell_path());
        return true;
    }
    if (setting_text("TACTUS_SCHEDULER"))
        check_embedded_agent(checkup, absence.text);
    else
        checkup_fail(
            checkup, "agent",
            "start `tactus agent`, point TACTUS_AGENT at its socket, or set TACTUS_SCHEDULER", "%s",
            absence.text);
    return false;
}

static void judge_status(struct checkup *checkup, const char *scheduler,
                         const struct status *status, bool has_agent)
{
    checkup_ok(checkup, "scheduler", "answers at %s: policy %s, mode %s, agents %u", scheduler,
               status->policy, status->mode, status->agents);
    if (strcmp(status->mode, "active") != 0)
        checkup_warn(checkup, "scheduler", "`tactus ctl mode active` makes jobs take turns",
                     "in mode %s it holds nothing", status->mode);
    if (has_agent && status->agents == 0)
        checkup_warn(checkup, "scheduler", "check the agent's --scheduler",
                     "it has heard from no agent, though this host has one");
}

void check_daemons(struct checkup *checkup, const char *scheduler, const char *keys)
{
    const bool has_agent = check_agent(checkup);
    struct status status;
    struct error error;

    if (!has_agent && setting_text("TACTUS_SCHEDULER"))
        check_key_of_job(checkup, keys);
    if (!scheduler) {
        checkup_warn(checkup, "scheduler", "name it with --scheduler", "not asked");
        return;
    }

    struct control *control = control_open(scheduler, keys, &error);

    if (control && control_status(control, &status, &error))
        judge_status(checkup, scheduler, &status, has_agent);
    else
        checkup_fail(checkup, "scheduler",
                     "start a `tactus scheduler` of this release, or correct the endpoint or key",
                     "%s", error.text);
    if (control)
        control_close(control);
}
