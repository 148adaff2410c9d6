/*
 * The checks of `tactus doctor`. Each adds findings: what is so, and what to do about it. The
 * checks read the environment, into which NCCL's configuration files must have been copied. Run
 * them in the order declared, because later ones use what earlier ones learned.
 */
#pragma once

#include "plugin/launch/launch.h"

#include <stddef.h>

/* More than the checks can make. */
#define MAX_FINDINGS 40

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING, /* the job is coordinated, but something is lost or surprising */
    SEVERITY_FAILURE, /* the job would run uncoordinated, or not at all */
};

struct finding {
    enum severity severity;
    const char *topic;
    const char *remedy; /* NULL where all is well */
    char text[1024];
};

struct doctor {
    struct nccl nccl;
    struct library plugin; /* ours, as the job would find it */
    struct transport_plan plan;
    int net_version; /* 0 where that half of the plugin is not used */
    int profiler_version;
    bool uses_nccl_ib; /* NCCL's own IB transport would carry the bytes */
    bool uses_our_transport;

    struct finding findings[MAX_FINDINGS];
    size_t finding_count;
};

/* The finding keeps the pointers `topic` and `remedy`. */
void doctor_add(struct doctor *doctor, enum severity severity, const char *topic,
                const char *remedy, const char *format, ...) __attribute__((format(printf, 5, 6)));

#define doctor_ok(doctor, topic, ...) doctor_add(doctor, SEVERITY_OK, topic, NULL, __VA_ARGS__)
#define doctor_warn(doctor, ...) doctor_add(doctor, SEVERITY_WARNING, __VA_ARGS__)
#define doctor_fail(doctor, ...) doctor_add(doctor, SEVERITY_FAILURE, __VA_ARGS__)

bool doctor_has_failed(const struct doctor *doctor);

/* A list of NICs for a finding, such as "mlx5_0:1 (400Gbps), eth0". A zeroed one is empty. */
struct nic_text {
    char text[768];
};

/* The port and the rate are left out where they are 0. */
void nic_text_add(struct nic_text *nics, const char *name, int port, double rate_bps);

/*
 * Whether the job's NCCL would load the plugin. An environment that names the plugin is judged as
 * it stands; any other is first set up as `tactus run` would. False where NCCL would not load it.
 */
bool doctor_check_loading(struct doctor *doctor);

/* Which transport and NICs would carry the bytes. Only after doctor_check_loading() has passed. */
void doctor_check_network(struct doctor *doctor);

/* Whether that transport can be steered. */
void doctor_check_steering(struct doctor *doctor);

/* Settings that hide traffic from us, or override what the job asks for. */
void doctor_check_settings(struct doctor *doctor);

/* Whether the agent listens, and the scheduler answers. Contacts none where `scheduler` is NULL. */
void doctor_check_daemons(struct doctor *doctor, const char *scheduler, const char *keys);
