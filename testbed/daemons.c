#include "testbed/daemons.h"

#include "common/base/clock.h"
#include "testbed/exporter.h"
#include "testbed/sandbox.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define IPC_SCHEME "ipc://"

/* Far longer than a start takes, even under a sanitizer on a busy machine. */
#define START_TIMEOUT_NS (60 * SECOND_NS)
#define START_NAP_NS (2 * MILLISECOND_NS)

static struct text scheduler_endpoint(void)
{
    return text_format(IPC_SCHEME "%s/scheduler", sandbox_folder());
}

struct text daemons_agent_socket(uint32_t node)
{
    return text_format("%s/agent%u", sandbox_folder(), node);
}

bool daemons_place_rank(const struct network *network, uint32_t node, struct error *error)
{
    /* The buffer is fixed, and with it the congestion control, whatever the link or the policy. */
    if (setenv("TACTUS_TCP_BUFFER", "256KB", 0) != 0 ||
        setenv("NCCL_SOCKET_IFNAME", NETWORK_INTERFACE_PREFIX, 1) != 0 ||
        setenv("NCCL_SOCKET_FAMILY", "AF_INET", 1) != 0 ||
        setenv("TACTUS_AGENT", daemons_agent_socket(node).text, 1) != 0 ||
        unsetenv("TACTUS_SCHEDULER") != 0)
        return error_no_memory(error);
    return network_enter(network, node, error);
}

struct control *daemons_open_control(struct error *error)
{
    return control_open(scheduler_endpoint().text, "", error);
}

bool daemons_check(struct daemons *daemons, struct error *error)
{
    for (size_t i = 0; i < LAYOUT_MAX_NODES; i++) {
        if (!program_check(&daemons->agents[i], error))
            return false;
    }
    return program_check(&daemons->scheduler, error) &&
           process_group_check(&daemons->exporter, error);
}

static bool nap(struct daemons *daemons, int64_t deadline_ns, struct error *error)
{
    if (clock_now_ns() > deadline_ns)
        return error_set(error, "the scheduler and its agents did not come up");
    clock_sleep_until(clock_now_ns() + START_NAP_NS);
    return daemons_check(daemons, error);
}

static bool await_socket(struct daemons *daemons, const char *path, int64_t deadline_ns,
                         struct error *error)
{
    while (access(path, F_OK) != 0) {
        if (!nap(daemons, deadline_ns, error))
            return false;
    }
    return true;
}

static bool await_agents(struct daemons *daemons, int64_t deadline_ns, struct error *error)
{
    struct control *control = daemons_open_control(error);
    struct status status = {0};
    bool is_sound = control != NULL;

    while (is_sound && status.agents < daemons->agent_count)
        is_sound = nap(daemons, deadline_ns, error) && control_status(control, &status, error);
    control_close(control);
    return is_sound;
}

static bool start_agent(struct daemons *daemons, const struct daemons_plan *plan,
                        const struct network *network, uint32_t node, struct error *error)
{
    const struct text endpoint = scheduler_endpoint();
    const struct text path = daemons_agent_socket(node);
    const char *host = layout_fabric_node(network->layout, node)->name;
    const struct text nics = network_list_nics(network->layout, node);
    char sysfs[32];
    const char *const words[] = {plan->program, "agent",
                                 "--scheduler", endpoint.text,
                                 "--socket",    path.text,
                                 "--host",      host,
                                 "--nics",      nics.text,
                                 "--sysfs",     sysfs,
                                 "--steering",  plan->steers ? "on" : "off",
                                 NULL};

    if (!network_enter(network, node, error))
        return false;

    /* Some containers refuse it. The path then leads nowhere, and the links are unknown. */
    const int sysfs_fd = plan->reads_nics ? sandbox_open_sysfs() : -1;

    snprintf(sysfs, sizeof sysfs, "/proc/self/fd/%d", sysfs_fd);

    const bool has_started = program_start(&daemons->agents[node], "an agent", words, NULL, error);

    if (sysfs_fd >= 0)
        close(sysfs_fd);
    return has_started;
}

static bool has_switch(const struct layout *layout)
{
    for (uint32_t node = 0; node < layout->node_count; node++) {
        if (!layout_fabric_node(layout, node)->is_host)
            return true;
    }
    return false;
}

static bool start_scheduler(struct daemons *daemons, const struct daemons_plan *plan,
                            const struct network *network, struct error *error)
{
    const struct text endpoint = scheduler_endpoint();
    const struct text scrape = text_format("%s/switches.yaml", sandbox_folder());
    const char *words[15] = {
        plan->program,     "scheduler", "--listen",   endpoint.text, "--fabric",
        plan->fabric_path, "--policy",  plan->policy, "--steering",  plan->steers ? "on" : "off"};
    size_t count = 10;

    if (plan->record_path) {
        words[count++] = "--record";
        words[count++] = plan->record_path;
    }
    if (plan->scrapes_switches && has_switch(network->layout)) {
        words[count++] = "--scrape";
        words[count++] = scrape.text;
        if (!exporter_start(&daemons->exporter, network, scrape.text, error))
            return false;
    }
    return program_start(&daemons->scheduler, "the scheduler", words, NULL, error);
}

bool daemons_start_agents(struct daemons *daemons, const struct daemons_plan *plan,
                          const struct network *network, struct error *error)
{
    const int64_t deadline_ns = clock_now_ns() + START_TIMEOUT_NS;

    for (uint32_t node = 0; node < network->layout->node_count; node++) {
        if (!network->layout->nodes[node].has_ranks)
            continue;
        if (!start_agent(daemons, plan, network, node, error) ||
            !await_socket(daemons, daemons_agent_socket(node).text, deadline_ns, error))
            return false;
        daemons->agent_count++;
    }
    return true;
}

bool daemons_start_scheduler(struct daemons *daemons, const struct daemons_plan *plan,
                             const struct network *network, struct error *error)
{
    const int64_t deadline_ns = clock_now_ns() + START_TIMEOUT_NS;
    const struct text endpoint = scheduler_endpoint();

    return start_scheduler(daemons, plan, network, error) &&
           await_socket(daemons, endpoint.text + sizeof IPC_SCHEME - 1, deadline_ns, error) &&
           await_agents(daemons, deadline_ns, error);
}

void daemons_kill_scheduler(struct daemons *daemons)
{
    struct error expected;

    kill(daemons->scheduler.pid, SIGKILL);
    program_finish(&daemons->scheduler, &expected);
}

static bool stop(struct program *program, struct error *error)
{
    if (program->pid == 0)
        return true;
    kill(program->pid, SIGTERM);
    return program_finish(program, error);
}

bool daemons_stop(struct daemons *daemons, struct error *error)
{
    for (size_t i = 0; i < LAYOUT_MAX_NODES; i++) {
        if (!stop(&daemons->agents[i], error))
            return false;
    }
    return stop(&daemons->scheduler, error);
}
