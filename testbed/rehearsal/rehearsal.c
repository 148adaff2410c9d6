#include "testbed/rehearsal/rehearsal.h"

#include "engine/policy/policy.h"
#include "engine/registry.h"
#include "testbed/exporter.h"
#include "testbed/rehearsal/cluster.h"
#include "testbed/rehearsal/folder.h"
#include "testbed/sandbox.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A year stands for no end. */
#define DURATION_NS (SECOND_NS * 3600 * 24 * 365)

#define START_NAP_NS (5 * MILLISECOND_NS)

struct rehearsal {
    struct cluster_plan plan;
    sigset_t signals;
    pid_t scheduler;
    bool is_interrupted;
};

/* Children inherit the mask, so Ctrl-C reaches no rank, and they end in our order. */
static void block_signals(struct rehearsal *rehearsal)
{
    sigemptyset(&rehearsal->signals);
    sigaddset(&rehearsal->signals, SIGINT);
    sigaddset(&rehearsal->signals, SIGTERM);
    sigaddset(&rehearsal->signals, SIGCHLD);

    /* Under nohup it stays ignored. */
    struct sigaction hangup;

    if (sigaction(SIGHUP, NULL, &hangup) != 0 || hangup.sa_handler != SIG_IGN)
        sigaddset(&rehearsal->signals, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &rehearsal->signals, NULL);
}

static void await_signal(struct rehearsal *rehearsal, int64_t timeout_ns)
{
    const struct timespec timeout = clock_timespec(timeout_ns);
    const int number = sigtimedwait(&rehearsal->signals, NULL, &timeout);

    rehearsal->is_interrupted |= number > 0 && number != SIGCHLD;
}

/* It leaves the child to be waited for. */
static bool is_running(pid_t pid)
{
    siginfo_t ended = {0};

    return waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;
}

/* Its log is our standard error. Should we be killed, it still completes its recording. */
static bool start_scheduler(struct rehearsal *rehearsal, const char *scrape_path,
                            struct error *error)
{
    const struct daemons_plan *plan = &rehearsal->plan.daemons;
    const struct scheduler_words line = daemons_scheduler_words(plan, plan->endpoint, scrape_path);
    const pid_t parent = getpid();

    rehearsal->scheduler = child_fork(error);
    if (rehearsal->scheduler != 0)
        return rehearsal->scheduler > 0;
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent)
        execv(line.words[0], (char *const *)line.words);
    _exit(EXIT_FAILURE);
}

static bool is_on(const struct rehearsal *rehearsal)
{
    return !rehearsal->is_interrupted && is_running(rehearsal->scheduler);
}

static bool run_cluster(struct rehearsal *rehearsal, const char *socket_path, struct error *error)
{
    struct sandbox sandbox;

    while (is_on(rehearsal) && access(socket_path, F_OK) != 0)
        await_signal(rehearsal, START_NAP_NS);
    if (!is_on(rehearsal))
        return true;
    if (!sandbox_start(&sandbox, cluster_keep, &rehearsal->plan, error))
        return false;
    while (is_on(rehearsal) && is_running(sandbox.pid))
        await_signal(rehearsal, DURATION_NS);
    /* Ctrl-C ends the agents too, which is no failure. */
    await_signal(rehearsal, 0);
    if (is_on(rehearsal))
        return sandbox_wait(&sandbox, error);
    sandbox_kill(&sandbox);
    return true;
}

static bool run_in_folder(struct rehearsal *rehearsal, const char *folder, struct error *error)
{
    struct cluster_plan *plan = &rehearsal->plan;
    const struct text socket_path = text_format("%s/scheduler", folder);
    const struct text endpoint = text_format("ipc://%s", socket_path.text);
    const struct text scrape = text_format("%s/switches.yaml", folder);
    const bool scrapes = daemons_scrape(&plan->daemons, plan->layout);

    plan->daemons.endpoint = endpoint.text;
    if (scrapes && !exporter_listen(plan->layout, scrape.text, &plan->exporter_fd, error))
        return false;

    bool is_sound = start_scheduler(rehearsal, scrapes ? scrape.text : NULL, error);

    if (is_sound) {
        is_sound = run_cluster(rehearsal, socket_path.text, error);
        kill(rehearsal->scheduler, SIGTERM);

        const int status = child_wait(rehearsal->scheduler);

        if (status != EXIT_SUCCESS)
            is_sound = error_set(error, "the scheduler ended with status %d", status);
    }
    if (scrapes)
        close(plan->exporter_fd);
    plan->daemons.endpoint = NULL;
    return is_sound;
}

bool rehearsal_run(const struct testbed_options *options, struct scenario *scenario,
                   const char *policy, uint64_t seed, struct error *error)
{
    const bool steers = !options->never_steers && policy_find(policy, error)->steers;
    struct layout layout;
    struct rehearsal rehearsal = {
        .plan = {scenario, &layout, {options, policy, .steers = steers}, seed, .exporter_fd = -1}};
    struct private_folder folder;

    scenario_set_duration(scenario, DURATION_NS);
    block_signals(&rehearsal);

    bool has_run =
        layout_plan_whole(&layout, scenario, error) && private_folder_create(&folder, error);

    if (has_run) {
        has_run = run_in_folder(&rehearsal, folder.path, error);
        private_folder_remove(&folder);
    }
    layout_clear(&layout);
    return has_run;
}
