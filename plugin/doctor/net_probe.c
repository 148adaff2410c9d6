#include "plugin/doctor/net_probe.h"

#include "plugin/launch/child.h"
#include "plugin/nccl/logger.h"
#include "plugin/nccl/net.h"

#include <dlfcn.h>
#include <stdlib.h>

struct request {
    const char *plugin_path;
    const char *transport;
    struct net_probe probe;
};

/* A handler of warnings takes no argument of ours. Set only in the child. */
static struct error *first_warning;

static void keep_warning(const char *text)
{
    if (!first_warning->text[0])
        error_format(first_warning, "%s", text);
}

static void start_net_half(void *state)
{
    struct request *request = state;
    struct net_probe *probe = &request->probe;
    struct nccl_net_config config = {NCCL_UNSET};
    void *context = NULL;
    int count = 0;

    /* A probe must not show up as a job. */
    unsetenv("TACTUS_SCHEDULER");
    setenv("TACTUS_AGENT", "/dev/null", 1);
    setenv("TACTUS_TRANSPORT", request->transport, 1);
    first_warning = &probe->failure;

    void *library = dlopen(request->plugin_path, RTLD_NOW | RTLD_LOCAL);
    const struct nccl_net_v11 *net = library ? dlsym(library, "ncclNetPlugin_v11") : NULL;

    if (!net)
        return;
    /* NCCL compares the name before it calls `init`. */
    name_copy(probe->name, net->name);
    if (net->init(&context, 0, &config, logger_for_warnings(keep_warning), NULL) != NCCL_SUCCESS ||
        net->devices(&count) != NCCL_SUCCESS)
        return;
    for (int device = 0; device < count; device++) {
        struct nccl_properties_v11 properties = {0};

        if (net->get_properties(device, &properties) == NCCL_SUCCESS && properties.name)
            nic_text_add(&probe->nics, properties.name, properties.port,
                         properties.speed_mbps * 1e6);
    }
    probe->has_started = count > 0;
}

struct net_probe net_probe_run(const char *plugin_path, const char *transport)
{
    struct request request = {.plugin_path = plugin_path, .transport = transport};
    struct error *failure = &request.probe.failure;

    if (!child_call(start_net_half, &request, sizeof request, failure))
        request.probe.has_started = false;
    if (!failure->text[0])
        error_format(failure, "it finds no device");
    return request.probe;
}
