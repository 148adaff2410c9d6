#include "tests/chaos/site.h"

#include "common/base/array.h"
#include "sim/scenario/job.h"
#include "testbed/daemons.h"
#include "testbed/sandbox.h"

#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

#define NAP_NS (10 * MILLISECOND_NS)
#define QUOTED_BYTES 1200

static const char tactus[] = TACTUS_BUILD_DIR "/bin/tactus";

static void quote_log(const struct site_daemon *daemon)
{
    const off_t end = lseek(daemon->program.log_fd, 0, SEEK_END);
    char text[QUOTED_BYTES + 1] = "";

    if (daemon->program.name && pread(daemon->program.log_fd, text, QUOTED_BYTES,
                                      end > QUOTED_BYTES ? end - QUOTED_BYTES : 0) > 0)
        fprintf(stderr, "-- %s\n%s", daemon->name, text);
}

void site_fail(const struct site *site, const char *format, ...)
{
    va_list arguments;

    for (uint32_t i = 0; i < site->lan.station_count; i++)
        quote_log(&site->daemons[i]);
    fprintf(stderr, "chaos: %s: ", site->fault);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(EXIT_FAILURE);
}

void site_require(const struct site *site, bool has_succeeded, const struct error *error)
{
    if (!has_succeeded)
        site_fail(site, "%s", error->text);
}

/* One rank takes its peers with it, so all get to say why they failed. */
static void check_ranks(const struct site *site, struct site_job *job)
{
    bool has_failed = false;

    for (struct error error; !process_group_check(&job->ranks, &error);) {
        /* The peer of a dead rank may give up, but must not take garbage for a result. */
        if (job->is_faulted && !strstr(error.text, "wrong result"))
            continue;
        fprintf(stderr, "chaos: %s\n", error.text);
        has_failed = true;
    }
    if (has_failed)
        site_fail(site, "job %s has failed", job->script->name);
}

void site_nap(struct site *site)
{
    int status;

    clock_sleep_until(clock_now_ns() + NAP_NS);
    for (uint32_t i = 0; i < site->lan.station_count; i++) {
        const struct site_daemon *daemon = &site->daemons[i];

        if (daemon->program.pid != 0 && child_has_ended(daemon->program.pid, &status))
            site_fail(site, "%s has ended with status %d", daemon->name, status);
    }
    for (size_t i = 0; i < site->scenario->job_count; i++)
        check_ranks(site, &site->jobs[i]);
}

void site_pause(struct site *site, int64_t span_ns)
{
    for (const int64_t end_ns = clock_now_ns() + span_ns; clock_now_ns() < end_ns;)
        site_nap(site);
}

struct site_path site_endpoint(uint32_t scheduler)
{
    struct site_path endpoint;

    snprintf(endpoint.text, sizeof endpoint.text, "tcp://%s:%d", inet_ntoa(lan_address(scheduler)),
             SITE_PORT);
    return endpoint;
}

struct site_path site_file(const struct site *site, const char *name)
{
    struct site_path path;

    snprintf(path.text, sizeof path.text, "%s/%s", site->disk, name);
    return path;
}

struct site_path site_keys(void)
{
    struct site_path path;

    snprintf(path.text, sizeof path.text, "%s/keys", sandbox_folder());
    return path;
}

void site_run_tactus(const struct site *site, const char *command, const char *operand)
{
    const char *const words[] = {tactus, command, operand, NULL};
    struct program program;
    struct error error;

    site_require(site,
                 program_start(&program, command, words, NULL, &error) &&
                     program_finish(&program, &error),
                 &error);
}

static const char *host_name(const struct site *site, uint32_t node)
{
    return layout_fabric_node(site->layout, node)->name;
}

static bool start_scheduler(struct site *site, uint32_t number, struct error *error)
{
    const struct site_path endpoint = site_endpoint(number);
    const struct site_path recording = site_file(site, "recording");
    const struct site_path keys = site_keys();
    const struct site_path state = site_file(site, "state");
    const char *program =
        site->is_checked ? tactus : TACTUS_BUILD_DIR "/tests/bin/unchecked_scheduler";
    const char *words[13] = {program,    "scheduler",         "--listen", endpoint.text,
                             "--fabric", site->scenario_path, "--keys",   keys.text};
    const char *const disk_words[] = {"--record", recording.text, "--state", state.text};

    if (number == SITE_PRIMARY)
        memcpy(words + 8, disk_words, sizeof disk_words);
    return program_start(&site->daemons[number].program, "a scheduler", words, NULL, error);
}

static bool start_agent(struct site *site, struct site_daemon *agent, struct error *error)
{
    const struct text socket = daemons_agent_socket(agent->node);
    const struct site_path release = site_file(site, "release");
    const struct site_path keys = site_keys();
    const struct text nics = network_list_nics(site->layout, agent->node);
    const int sysfs_fd = sandbox_open_sysfs();
    char schedulers[2 * PATH_MAX];
    char sysfs[32];
    const char *const words[] = {tactus,
                                 "agent",
                                 "--scheduler",
                                 schedulers,
                                 "--socket",
                                 socket.text,
                                 "--host",
                                 host_name(site, agent->node),
                                 "--nics",
                                 nics.text,
                                 "--sysfs",
                                 sysfs,
                                 "--release-file",
                                 release.text,
                                 "--keys",
                                 keys.text,
                                 NULL};

    snprintf(schedulers, sizeof schedulers, "%s,%s", site_endpoint(SITE_PRIMARY).text,
             site_endpoint(SITE_STANDBY).text);
    snprintf(sysfs, sizeof sysfs, "/proc/self/fd/%d", sysfs_fd);

    const bool has_started = program_start(&agent->program, "an agent", words, NULL, error);

    if (sysfs_fd >= 0)
        close(sysfs_fd);
    return has_started;
}

void site_start_daemon(struct site *site, uint32_t number)
{
    struct site_daemon *daemon = &site->daemons[number];
    struct error error;

    if (daemon->program.name)
        close(daemon->program.log_fd);
    site_require(site,
                 lan_enter(&site->lan, number, &error) &&
                     (number < SITE_FIRST_AGENT ? start_scheduler(site, number, &error)
                                                : start_agent(site, daemon, &error)),
                 &error);
}

static bool has_logged(const struct site_daemon *daemon, const char *text)
{
    char head[QUOTED_BYTES + 1] = "";

    return pread(daemon->program.log_fd, head, QUOTED_BYTES, 0) > 0 && strstr(head, text);
}

void site_await_daemon(struct site *site, uint32_t number)
{
    const struct site_daemon *daemon = &site->daemons[number];

    SITE_AWAIT(site, has_logged(daemon, "listening at"), "%s hangs in starting", daemon->name);
}

void site_end_daemon(struct site *site, uint32_t number, int signal)
{
    struct site_daemon *daemon = &site->daemons[number];
    const pid_t pid = daemon->program.pid;
    int status;

    daemon->program.pid = 0;
    kill(pid, signal);
    SITE_AWAIT(site, child_has_ended(pid, &status), "%s hangs instead of ending", daemon->name);
    if (signal != SIGKILL && status != EXIT_SUCCESS)
        site_fail(site, "%s has stopped with status %d", daemon->name, status);
}

uint32_t site_agent_of(const struct site *site, size_t job, uint32_t rank)
{
    const struct scenario_job *script = site->jobs[job].script;
    const uint32_t node =
        layout_find_node(site->layout, script->hosts[rank / script->gpus_per_host]);
    uint32_t number = SITE_FIRST_AGENT;

    while (site->daemons[number].node != node)
        number++;
    return number;
}

struct casting {
    struct site *site;
    size_t job;
    uint32_t rank;
};

static bool be_rank(void *argument, struct error *error)
{
    const struct casting *casting = argument;
    struct site *site = casting->site;
    const uint32_t node = site->daemons[site_agent_of(site, casting->job, casting->rank)].node;

    /* A rank that starts after other jobs would seem to leak the descriptors of their shared state.
     */
    for (size_t i = 0; i < site->scenario->job_count; i++) {
        if (i != casting->job)
            training_clear(&site->jobs[i].training);
    }
    return daemons_place_rank(&site->network, node, error) &&
           standin_run_rank(site->jobs[casting->job].standin, casting->rank, error);
}

void site_start_job(struct site *site, size_t index)
{
    struct site_job *job = &site->jobs[index];
    struct error error;

    job->training = (struct training){site->scenario, index, .seed = site->seed};
    if (training_create(&job->training, job_rank_count(job->script), NULL))
        job->standin = standin_create(&job->training, &job->options);
    if (!job->standin)
        site_fail(site, "out of memory");
    for (struct casting casting = {site, index, 0}; casting.rank < job_rank_count(job->script);
         casting.rank++)
        site_require(site, process_group_add(&job->ranks, be_rank, &casting, &error), &error);
    SITE_AWAIT(site, training_is_connected(&job->training), "job %s hangs in connecting",
               job->script->name);
    training_start(&job->training, clock_now_ns());
}

void site_kill_job(struct site *site, size_t index)
{
    struct site_job *job = &site->jobs[index];

    process_group_clear(&job->ranks);
    standin_destroy(job->standin);
    job->standin = NULL;
    training_clear(&job->training);
    job->is_faulted = false;
}

void site_finish_job(struct site *site, size_t index)
{
    struct site_job *job = &site->jobs[index];

    training_stop(&job->training);
    SITE_AWAIT(site, training_is_finished(&job->training), "job %s hangs", job->script->name);
    training_release(&job->training);
    SITE_AWAIT(site, process_group_has_ended(&job->ranks), "job %s hangs in closing",
               job->script->name);
    site_kill_job(site, index);
}

static bool build_lan(struct site *site, struct error *error)
{
    if (!lan_build(&site->lan, error) || !lan_join(&site->lan, -1, error) ||
        !lan_join(&site->lan, -1, error))
        return false;
    name_copy(site->daemons[SITE_PRIMARY].name, "the scheduler");
    name_copy(site->daemons[SITE_STANDBY].name, "the standby");
    for (uint32_t node = 0; node < site->layout->node_count; node++) {
        if (!site->layout->nodes[node].has_ranks)
            continue;
        if (!lan_join(&site->lan, site->network.namespace_fds[node], error))
            return false;

        struct site_daemon *agent = &site->daemons[site->lan.station_count - 1];

        agent->node = node;
        snprintf(agent->name, sizeof agent->name, "the agent of %s", host_name(site, node));
    }
    return true;
}

static bool has_own_proc(struct error *error)
{
    char pid[3] = "";

    return (readlink("/proc/self", pid, sizeof pid - 1) == 1 && pid[0] == '1') ||
           error_set(error, "it refuses the sandbox a /proc of its own");
}

void site_open(struct site *site)
{
    static const enum rank_transport transports[] = {RANK_TRANSPORT_TCP, RANK_TRANSPORT_WRAPPED,
                                                     RANK_TRANSPORT_NCCL};
    struct error error;

    site->fault = "the start";
    /* A huge page would pass for a leak. Children inherit this. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (mount("chaos", site->disk, "tmpfs", 0, "size=16m") != 0)
        site_fail(site, "cannot mount a tmpfs: %s", strerror(errno));
    if (!has_own_proc(&error) || !network_build(&site->network, site->layout, &error) ||
        !build_lan(site, &error))
        site_fail(site, "this machine cannot run it: %s", error.text);
    site_run_tactus(site, "keygen", site_keys().text);
    for (uint32_t i = 0; i < site->lan.station_count; i++)
        site_start_daemon(site, i);
    for (size_t i = 0; i < site->scenario->job_count; i++) {
        site->jobs[i].script = &site->scenario->jobs[i];
        site->jobs[i].options = (struct rank_options){
            .kind = RANKS_STANDIN,
            .plugin_path = TACTUS_BUILD_DIR "/lib/libnccl-net-tactus.so",
            .vendor_path = TACTUS_BUILD_DIR "/lib/libtactus-testbed-vendor.so",
            .transport = transports[i % COUNT_OF(transports)],
            .is_quiet = true};
        site_start_job(site, i);
    }
}

void site_close(struct site *site)
{
    site->fault = "the end";
    for (size_t i = 0; i < site->scenario->job_count; i++)
        site_finish_job(site, i);
    for (uint32_t i = site->lan.station_count; i-- > 0;)
        site_end_daemon(site, i, SIGTERM);
}
