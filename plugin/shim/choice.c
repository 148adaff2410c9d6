#include "plugin/shim/choice.h"

#include "plugin/nccl/library.h"
#include "plugin/transport/wrapped.h"

#include <string.h>

/* The oldest CollNet interface that we export (plugin/exports/collnet.c). */
#define OLDEST_COLLNET_VERSION 10

static void choose_vendor(struct choice *choice, const char *name, bool is_optional,
                          int net_version)
{
    bool is_absent;
    void *library = library_open("libnccl-net", name, &is_absent, &choice->error);

    if (library)
        choice->transport = wrapped_open(library, net_version, &choice->error);
    if (choice->transport) {
        choice->vendor = library;
        return;
    }
    /* A plugin that is there but unusable must not pass in silence: it may be the only RDMA. */
    choice->has_failed = !(is_optional && is_absent);
    error_prepend(&choice->error, "cannot wrap %s: ", name);
}

void choice_make(struct choice *choice, int net_version)
{
    const char *setting = setting_text("TACTUS_TRANSPORT");

    *choice = (struct choice){.setting = setting ? setting : "auto"};
    if (strcmp(choice->setting, "tcp") == 0)
        choice->transport = &tcp_transport;
    else if (strcmp(choice->setting, "verbs") == 0)
        choice->transport = &verbs_transport;
    else if (strcmp(choice->setting, "auto") == 0)
        choose_vendor(choice, LIBRARY_DEFAULT_NET, true, net_version);
    else if (strcmp(choice->setting, "nccl") != 0)
        choose_vendor(choice, choice->setting, false, net_version);
}

void choice_report_losses(const struct choice *choice)
{
    static const struct {
        const char *family;
        const char *role;
        const char *variable;
    } roles[] = {
        {"ncclTunerPlugin", "tuner", "NCCL_TUNER_PLUGIN"},
        {"ncclGinPlugin", "GIN plugin", "NCCL_GIN_PLUGIN"},
        {"ncclRmaPlugin", "RMA plugin", "NCCL_RMA_PLUGIN"},
    };
    const char *name = choice->transport->name;
    const char *ourselves = setting_text("NCCL_NET_PLUGIN");
    const int collnet = library_newest_version(choice->vendor, "ncclCollNetPlugin");

    for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
        const char *setting = setting_text(roles[i].variable);

        /* aws-ofi-nccl copies NCCL_NET_PLUGIN, which names us, into an unset NCCL_TUNER_PLUGIN. */
        if (library_newest_version(choice->vendor, roles[i].family) > 0 &&
            (!setting || (ourselves && strcmp(setting, ourselves) == 0)))
            logger_warn("NCCL will not find the %s of %s behind Tactus; set %s to that library, "
                        "as `tactus run` does",
                        roles[i].role, name, roles[i].variable);
    }
    if (collnet > 0 && collnet < OLDEST_COLLNET_VERSION)
        logger_warn("the CollNet of %s is v%d, which is lost behind Tactus; to keep it, name that "
                    "library in NCCL_NET_PLUGIN and load Tactus as NCCL_PROFILER_PLUGIN",
                    name, collnet);
}
