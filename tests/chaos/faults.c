#include "tests/chaos/faults.h"

#include "common/rpc/control.h"
#include "scheduler/admin/settings.h"
#include "tests/chaos/checks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* It never runs, so no agent keeps its settings. */
#define QUEUED_JOB "queued"

/* Long enough for a host's kernel to give up on the connections of a dead process. */
#define BLACKOUT_NS SECOND_NS

static void kill_daemon(struct site *site, const struct target *target)
{
    site_end_daemon(site, target->daemon, SIGKILL);
}

static void stop_daemon(struct site *site, const struct target *target)
{
    site_end_daemon(site, target->daemon, SIGTERM);
}

static void start_daemon(struct site *site, const struct target *target)
{
    site_start_daemon(site, target->daemon);
}

static void freeze_daemon(struct site *site, const struct target *target)
{
    kill(site->daemons[target->daemon].program.pid, SIGSTOP);
}

static void thaw_daemon(struct site *site, const struct target *target)
{
    kill(site->daemons[target->daemon].program.pid, SIGCONT);
}

static void fail_over(struct site *site, const struct target *target)
{
    kill_daemon(site, target);
    site->failover_ns = check_coordination(site, SITE_STANDBY, clock_now_ns());
}

static void kill_schedulers(struct site *site, const struct target *target)
{
    site_end_daemon(site, SITE_STANDBY, SIGKILL);
    kill_daemon(site, target);
}

static void start_schedulers(struct site *site, const struct target *target)
{
    site_start_daemon(site, SITE_STANDBY);
    start_daemon(site, target);
}

static void signal_rank(struct site *site, const struct target *target, int signal)
{
    site->jobs[target->job].is_faulted = signal != SIGCONT;
    kill(site->jobs[target->job].ranks.members[target->rank].pid, signal);
}

static void kill_rank(struct site *site, const struct target *target)
{
    signal_rank(site, target, SIGKILL);
}

static void freeze_rank(struct site *site, const struct target *target)
{
    signal_rank(site, target, SIGSTOP);
}

static void thaw_rank(struct site *site, const struct target *target)
{
    signal_rank(site, target, SIGCONT);
}

static void finish_job(struct site *site, const struct target *target)
{
    site_finish_job(site, target->job);
}

/* As a launcher does: what is left of the job is killed, and it starts again by the same name. */
static void relaunch_job(struct site *site, const struct target *target)
{
    site_kill_job(site, target->job);
    site_start_job(site, target->job);
}

static void plug(struct site *site, uint32_t station, bool is_plugged)
{
    struct error error;

    site_require(site, lan_plug(&site->lan, station, is_plugged, &error), &error);
}

static void cut_off(struct site *site, const struct target *target)
{
    plug(site, target->daemon, false);
}

static void reconnect(struct site *site, const struct target *target)
{
    plug(site, target->daemon, true);
}

static void cut_off_schedulers(struct site *site, const struct target *target)
{
    plug(site, SITE_STANDBY, false);
    cut_off(site, target);
}

static void reconnect_schedulers(struct site *site, const struct target *target)
{
    plug(site, SITE_STANDBY, true);
    reconnect(site, target);
}

static void route(struct site *site, uint32_t agent, bool has_route)
{
    struct error error;

    site_require(site, lan_route(&site->lan, agent, SITE_PRIMARY, has_route, &error), &error);
}

static void split(struct site *site, const struct target *target)
{
    route(site, target->daemon, false);
    check_split_jobs_run_free(site, target->daemon);
}

static void unite(struct site *site, const struct target *target)
{
    route(site, target->daemon, true);
}

/* As when a host loses power, its peers are never told that their connections are over. */
static void kill_unheard(struct site *site, const struct target *target)
{
    cut_off(site, target);
    site_pause(site, GATE_LEASE_NS);
    kill_daemon(site, target);
    site_pause(site, BLACKOUT_NS);
}

static void start_and_reconnect(struct site *site, const struct target *target)
{
    start_daemon(site, target);
    reconnect(site, target);
}

/* Close it before forking: it has threads. */
static struct control *open_control(struct site *site)
{
    struct error error;
    struct control *control =
        lan_enter(&site->lan, SITE_PRIMARY, &error)
            ? control_open(site_endpoint(SITE_PRIMARY).text, site_keys().text, &error)
            : NULL;

    site_require(site, control != NULL, &error);
    return control;
}

static uint64_t dropped_records(struct site *site, struct control *control)
{
    struct status status;
    struct error error;

    SITE_AWAIT(site, control_status(control, &status, &error), "%s", error.text);
    return status.dropped_records;
}

int64_t faults_check_recovery(struct site *site, const struct fault *fault, int64_t end_ns)
{
    if (fault->inject != freeze_daemon || fault->targets_agent)
        return check_coordination(site, SITE_PRIMARY, end_ns);

    const struct request lift = {.command = REQUEST_LIMIT, .job = QUEUED_JOB};
    struct control *control = open_control(site);
    struct status status;
    struct error error;
    const char *remark;

    SITE_AWAIT(site, control_status(control, &status, &error), "%s", error.text);

    const int64_t back_ns =
        check_coordination(site, status.is_unsteady ? SITE_STANDBY : SITE_PRIMARY, end_ns);

    if (status.is_unsteady) {
        SITE_AWAIT(site, control_tell(control, &lift, &remark, &error), "%s", error.text);
        check_coordination(site, SITE_PRIMARY, clock_now_ns());
    }
    control_close(control);
    return back_ns;
}

/* Returns once both the settings and the recording have met the full disk. */
static void use_full_disk(struct site *site, uint64_t limit_bps)
{
    const struct request request = {
        .command = REQUEST_LIMIT, .job = QUEUED_JOB, .rate_bps = limit_bps};
    struct control *control = open_control(site);
    const uint64_t dropped = dropped_records(site, control);
    struct error error;
    const char *remark;

    SITE_AWAIT(site, control_tell(control, &request, &remark, &error), "%s", error.text);
    if (!strstr(remark, "not saved"))
        site_fail(site, "the scheduler does not say that a setting is not saved");
    SITE_AWAIT(site, dropped_records(site, control) > dropped,
               "the scheduler does not say that records are lost");
    control_close(control);
}

static void add_ballast(struct site *site)
{
    static const char block[1 << 16];
    const int fd = open(site_file(site, "ballast").text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        site_fail(site, "cannot fill the disk: %s", strerror(errno));
    while (write(fd, block, sizeof block) > 0)
        continue;
    close(fd);
}

static void fill_disk(struct site *site, const struct target *target)
{
    add_ballast(site);
    use_full_disk(site, target->limit_bps);
}

static void restart_on_full_disk(struct site *site, const struct target *target)
{
    add_ballast(site);
    kill_daemon(site, target);
    start_daemon(site, target);
    use_full_disk(site, target->limit_bps);
}

static void free_disk(struct site *site, const struct target *target)
{
    (void)target;
    unlink(site_file(site, "ballast").text);
}

static uint64_t saved_limit_bps(const struct site *site)
{
    struct settings settings = {.started_mode = MODE_ACTIVE};
    struct error error;

    site_require(site, settings_load(&settings, site_file(site, "state").text, &error), &error);

    const struct job_key job = job_key_of(QUEUED_JOB, SETTINGS_FIRST_TENANT);
    const uint64_t limit_bps = settings_limit_bps(&settings, &job);

    settings_clear(&settings);
    return limit_bps;
}

static off_t recorded_bytes(const struct site *site)
{
    struct stat file;

    return stat(site_file(site, "recording").text, &file) == 0 ? file.st_size : 0;
}

static void check_disk(struct site *site, const struct target *target)
{
    const off_t before_bytes = recorded_bytes(site);

    SITE_AWAIT(site, recorded_bytes(site) > before_bytes, "the recording does not go on");
    SITE_AWAIT(site, saved_limit_bps(site) == target->limit_bps,
               "a setting that met a full disk is never saved");
}

const struct fault faults[] = {
    {"kill the scheduler", false, true, kill_daemon, start_daemon, NULL},
    {"freeze the scheduler", false, false, freeze_daemon, thaw_daemon, NULL},
    {"restart the scheduler", false, true, stop_daemon, start_daemon, NULL},
    {"fail over and back", false, true, fail_over, start_daemon, NULL},
    {"kill both schedulers", false, true, kill_schedulers, start_schedulers, NULL},
    {"kill an agent", true, false, kill_daemon, start_daemon, NULL},
    {"freeze an agent", true, false, freeze_daemon, thaw_daemon, NULL},
    {"restart an agent", true, false, stop_daemon, start_daemon, NULL},
    {"kill a rank", false, false, kill_rank, relaunch_job, NULL},
    {"freeze a rank", false, false, freeze_rank, thaw_rank, NULL},
    {"restart a job", false, false, finish_job, relaunch_job, NULL},
    {"cut off a host", true, false, cut_off, reconnect, NULL},
    {"cut off the scheduler", false, false, cut_off, reconnect, NULL},
    {"cut off both schedulers", false, false, cut_off_schedulers, reconnect_schedulers, NULL},
    {"split jobs between schedulers", true, false, split, unite, NULL},
    {"kill an agent that is cut off", true, false, kill_unheard, start_and_reconnect, NULL},
    {"fill the disk", false, false, fill_disk, free_disk, check_disk},
    {"restart on a full disk", false, true, restart_on_full_disk, free_disk, check_disk},
};
