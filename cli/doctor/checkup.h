/*
 * The checks of `tactus doctor`. Each adds findings to a checkup: what is so, and how to mend it.
 * They read the environment, into which NCCL's configuration files must have been copied, and are
 * run in the order declared, since later ones use what earlier ones learned.
 */
#pragma once

#include "cli/launch/launch.h"

#include <stdio.h>

/* More than the checks can make. */
#define MAX_FINDINGS 32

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

struct checkup {
    struct nccl nccl;
    struct library plugin; /* ours, as the job would find it */
    struct route route;
    int net_version; /* 0 where that half of the plugin is not used */
    int profiler_version;

    struct finding findings[MAX_FINDINGS];
    size_t finding_count;
};

/* `topic` and `remedy` must outlive the checkup. */
void checkup_add(struct checkup *checkup, enum severity severity, const char *topic,
                 const char *remedy, const char *format, ...) __attribute__((format(printf, 5, 6)));

#define checkup_ok(checkup, topic, ...) checkup_add(checkup, SEVERITY_OK, topic, NULL, __VA_ARGS__)
#define checkup_warn(checkup, ...) checkup_add(checkup, SEVERITY_WARNING, __VA_ARGS__)
#define checkup_fail(checkup, ...) checkup_add(checkup, SEVERITY_FAILURE, __VA_ARGS__)

bool checkup_has_failed(const struct checkup *checkup);
void checkup_print(const struct checkup *checkup, FILE *stream);
bool checkup_print_json(const struct checkup *checkup, FILE *stream, struct error *error);

/*
 * Whether the job's NCCL would load the plugin. An environment that names the plugin is judged as
 * it stands; any other is first set up as `tactus run` would. False where it would not.
 */
bool check_loading(struct checkup *checkup);

/* Which transport and NICs would carry the bytes. Only after check_loading() has passed. */
void check_network(struct checkup *checkup);

/* Settings that hide traffic from us, or override what the job asks for. */
void check_settings(struct checkup *checkup);

/* Whether the agent listens, and the scheduler answers. Contacts none where `scheduler` is NULL. */
void check_daemons(struct checkup *checkup, const char *scheduler, const char *keys);
