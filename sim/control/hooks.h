/* Where a test may break a simulated site and watch it. Times are those of the simulation. */
#pragma once

#include "common/wire/message.h"

struct site;

/* One message on its way between an agent and a scheduler. */
struct trip {
    uint32_t node; /* the agent's host */
    size_t scheduler;
    bool is_to_agent;
    int64_t sent_ns;
    int64_t arrival_ns; /* NEVER_NS where it is lost */
    int64_t repeat_ns;  /* when a copy arrives, or NEVER_NS */
};

struct site_hooks {
    size_t scheduler_count;
    void *context;

    /* The site has been set up. False when memory runs out. */
    bool (*begin)(void *context, struct site *site);
    /* A message is being sent. This may change when it arrives. */
    void (*route)(void *context, struct trip *trip, const struct message *message);
    /* An agent is about to take a message. */
    void (*deliver)(void *context, const struct trip *trip, struct message *message);
    /* Called after the events of each instant. False ends the run. */
    bool (*check)(void *context, struct error *error);
};
