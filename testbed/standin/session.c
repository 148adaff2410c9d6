#include "testbed/standin/session.h"

#include "common/base/atomic.h"
#include "plugin/nccl/logger.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* As in NCCL, there is one for the process, and the profiler may change it at any time. */
static int event_mask;

static bool is_quiet;

/* A plugin says why a call fails just before it returns. */
static _Thread_local struct error last_warning;

static void print_warning(const char *text)
{
    snprintf(last_warning.text, sizeof last_warning.text, "%s", text);
    if (!is_quiet)
        fprintf(stderr, "%s\n", last_warning.text);
}

static const void *load_table(const char *path, const char *symbol, struct error *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *table = library ? dlsym(library, symbol) : NULL;

    if (!table)
        error_format(error, "cannot load a plugin: %s", dlerror());
    return table;
}

bool plugins_load(struct plugins *plugins, const struct rank_options *options, struct error *error)
{
    const char *net_path =
        options->transport == RANK_TRANSPORT_NCCL ? options->vendor_path : options->plugin_path;

    if (setenv("TACTUS_TRANSPORT", rank_transport_setting(options), 1) != 0 ||
        setenv("NCCL_NET_PLUGIN", net_path, 1) != 0)
        return error_no_memory(error);
    is_quiet = options->is_quiet;
    plugins->logger = logger_for_warnings(print_warning);
    plugins->net = load_table(net_path, "ncclNetPlugin_v11", error);
    if (!plugins->net)
        return false;
    plugins->profiler = load_table(options->plugin_path, "ncclProfiler_v5", error);
    return plugins->profiler != NULL;
}

const char *plugins_last_warning(void)
{
    return last_warning.text;
}

bool session_check(enum nccl_result result, const char *call, struct error *error)
{
    return result == NCCL_SUCCESS ||
           error_set(error, "the plugin's %s failed with NCCL's result %d. %s", call, (int)result,
                     last_warning.text);
}

bool session_open(struct session *session, const struct plugins *plugins,
                  const struct session_identity *identity, struct error *error)
{
    const struct nccl_net_v11 *net = plugins->net;
    struct nccl_net_config config = {.traffic_class = NCCL_UNSET};
    struct nccl_properties_v11 properties = {0};
    int devices = 0;

    *session = (struct session){
        .net = net, .profiler = plugins->profiler, .rank = identity->rank, .pid = getpid()};
    return session_check(net->init(&session->net_context, identity->communicator, &config,
                                   plugins->logger, NULL),
                         "init", error) &&
           session_check(net->devices(&devices), "devices", error) &&
           session_check(net->get_properties(0, &properties), "getProperties", error) &&
           session_check(session->profiler->init(&session->profiler_context, identity->communicator,
                                                 &event_mask, NULL, identity->hosts,
                                                 identity->ranks, identity->rank, plugins->logger),
                         "profiler init", error);
}

void session_close(struct session *session)
{
    session->profiler->finalize(session->profiler_context);
    session->net->finalize(session->net_context);
}

/* Asking for an event brings its ancestors too. */
static bool is_wanted(uint64_t type)
{
    const uint64_t below_collective = NCCL_EVENT_PROXY_OP | NCCL_EVENT_PROXY_STEP;
    uint64_t askers = type | NCCL_EVENT_PROXY_STEP;

    if (!(type & below_collective))
        askers |= below_collective;
    if (type == NCCL_EVENT_GROUP)
        askers |= NCCL_EVENT_COLLECTIVE | NCCL_EVENT_P2P;
    return (uint64_t)load_relaxed(&event_mask) & askers;
}

static void *start_event(const struct session *session, struct nccl_event_v5 *event)
{
    void *handle = NULL;

    event->rank = session->rank;
    if (is_wanted(event->type))
        session->profiler->start_event(session->profiler_context, &handle, event);
    return handle;
}

void *session_start_group(const struct session *session)
{
    return start_event(session, &(struct nccl_event_v5){.type = NCCL_EVENT_GROUP});
}

void *session_start_collective(const struct session *session, void *group,
                               struct nccl_collective_event details)
{
    struct nccl_event_v5 event = {NCCL_EVENT_COLLECTIVE, .collective = {details, group}};

    return start_event(session, &event);
}

void *session_start_p2p(const struct session *session, void *group, struct nccl_p2p_event details)
{
    return start_event(session, &(struct nccl_event_v5){NCCL_EVENT_P2P, .p2p = {details, group}});
}

void *session_start_op(const struct session *session, void *collective,
                       struct nccl_proxy_op_event details)
{
    struct nccl_event_v5 event = {NCCL_EVENT_PROXY_OP, collective, .details.proxy_op = details};

    event.details.proxy_op.pid = session->pid;
    return start_event(session, &event);
}

void *session_start_step(const struct session *session, void *op, int number)
{
    /* Only what a step uses is set, as this runs for every chunk. */
    struct nccl_event_v5 event;

    event.type = NCCL_EVENT_PROXY_STEP;
    event.parent = op;
    event.details.proxy_step.step = number;
    return op ? start_event(session, &event) : NULL;
}
