/* One thing that goes wrong with a simulated site, for a time. */
#pragma once

#include "sim/control/site.h"

enum fault_kind {
    FAULT_LOSE_MESSAGES,
    FAULT_DELAY_MESSAGES,
    FAULT_REPEAT_MESSAGES,
    FAULT_PARTITION, /* what is sent meanwhile is lost */
    FAULT_BLOCKAGE,  /* or it arrives at the end, as TCP has it */
    FAULT_RESTART_SCHEDULER,
    FAULT_FREEZE_SCHEDULER,
    FAULT_FLAP_SCHEDULER, /* it is frozen on and off */
    FAULT_RESTART_AGENTS,
    FAULT_FREEZE_AGENTS,
    FAULT_KINDS,
};

extern const char *const fault_names[FAULT_KINDS];

struct fault {
    enum fault_kind kind;
    int64_t begin_ns;
    int64_t end_ns;
    uint32_t nodes;      /* a bit for each host that it strikes */
    uint32_t schedulers; /* likewise */
    uint32_t directions; /* likewise, by `is_to_agent` */
    double chance;       /* that it strikes a message */
    int64_t span_ns;     /* the longest delay of a message, or the time between two stalls */
};

/* Draws one that begins at that time. */
struct fault fault_draw(const struct site *site, struct random *random, int64_t begin_ns);

/* Does to a message what the fault does, if it is in force. */
void fault_strike_message(const struct fault *fault, struct random *random, struct trip *trip);

/* Kills, starts, freezes and thaws the site's daemons, as these faults have them now. */
bool faults_strike_daemons(const struct fault *faults, size_t count, struct site *site,
                           struct error *error);

/* The next time after now at which that changes, or NEVER_NS. */
int64_t fault_next_change_ns(const struct fault *fault, int64_t now_ns);
