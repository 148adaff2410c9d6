/* What a transport says when our plugin's net half really starts it, in a child process. */
#pragma once

#include "common/base/name.h"
#include "plugin/doctor/doctor.h"

struct net_probe {
    bool has_started;
    char name[NAME_BYTES]; /* as NCCL_NET would have it; "" if the plugin did not get so far */
    struct nic_text nics;
    struct error failure; /* why it has not started */
};

/* `transport` is a value for TACTUS_TRANSPORT. */
struct net_probe net_probe_run(const char *plugin_path, const char *transport);
