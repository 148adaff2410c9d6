/* Whether anyone would give a job its orders. */
#include "common/gate/doorbell.h"
#include "common/gate/embedded.h"
#include "common/rpc/control.h"
#include "common/rpc/key_lookup.h"
#include "plugin/doctor/doctor.h"
#include "plugin/doctor/steering.h"
#include "plugin/nccl/settings.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Connects and hangs up without handing over a page, so the agent sees no job. */
static bool agent_listens_at(const char *path, struct error *error)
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

static void check_embedded_agent(struct doctor *doctor, const char *absence)
{
    const char *plugin = doctor->plugin.path;
    const struct text path =
        text_format("%.*s" EMBEDDED_LIBRARY, (int)(basename(plugin) - plugin), plugin);
    struct library agent;
    struct error error;

    if (!plugin[0] || probe_open(&agent, path.text, &error))
        doctor_ok(doctor, "agent", "%s; the job runs its own, as TACTUS_SCHEDULER is set", absence);
    else
        doctor_fail(doctor, "agent",
                    "start `tactus agent` on this host, or install what is missing",
                    "%s, and the job cannot run its own: %s", absence, error.text);
}

/* `keys` is the doctor's own --keys, which the job will not have. */
static void check_key_of_job(struct doctor *doctor, const char *keys)
{
    const char *path = key_path_from_environment();
    struct key key;
    struct error error;

    if (!path && (!keys || !*keys))
        return;
    if (path && key_for_job(&key, path, &error))
        doctor_ok(doctor, "key", "the job reports as tenant %s", key.identity.name);
    else
        doctor_fail(doctor, "key", "point TACTUS_KEYS at a key from `tactus keygen --tenant`", "%s",
                    path ? error.text : "the job has none; --keys is for this check alone");
}

/* Returns whether the host has one. */
static bool check_agent(struct doctor *doctor)
{
    struct error absence;

    if (agent_listens_at(doorbell_path(), &absence)) {
        doctor_ok(doctor, "agent", "listens at %s", doorbell_path());
        return true;
    }
    if (setting_text("TACTUS_SCHEDULER"))
        check_embedded_agent(doctor, absence.text);
    else
        doctor_fail(
            doctor, "agent",
            "start `tactus agent`, point TACTUS_AGENT at its socket, or set TACTUS_SCHEDULER", "%s",
            absence.text);
    return false;
}

static void judge_status(struct doctor *doctor, const char *scheduler, const struct status *status,
                         bool has_agent)
{
    doctor_ok(doctor, "scheduler", "answers at %s: policy %s, mode %s, agents %u", scheduler,
              status->policy, mode_name(status->mode), status->agents);
    if (status->mode != MODE_ACTIVE)
        doctor_warn(doctor, "scheduler", "`tactus ctl mode active` turns pacing on",
                    "in mode %s it holds nothing", mode_name(status->mode));
    if (has_agent && status->agents == 0)
        doctor_warn(doctor, "scheduler", "check the agent's --scheduler",
                    "it has heard from no agent, though this host has one");
    steering_judge_status(doctor, status);
}

void doctor_check_daemons(struct doctor *doctor, const char *scheduler, const char *keys)
{
    const bool has_agent = check_agent(doctor);
    struct status status;
    struct error error;

    if (!has_agent && setting_text("TACTUS_SCHEDULER"))
        check_key_of_job(doctor, keys);
    if (!scheduler) {
        doctor_warn(doctor, "scheduler", "name it with --scheduler", "not asked");
        return;
    }

    struct control *control = control_open(scheduler, keys, &error);

    if (control && control_status(control, &status, &error))
        judge_status(doctor, scheduler, &status, has_agent);
    else
        doctor_fail(doctor, "scheduler",
                    "start a `tactus scheduler` of this release, or correct the endpoint or key",
                    "%s", error.text);
    control_close(control);
}
