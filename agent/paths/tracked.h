/* The agent's own record of a connection, private to this folder. */
#pragma once

#include "agent/paths/survey.h"
#include "common/base/name.h"
#include "common/gate/connection_entry.h"

#include <sys/queue.h>

struct tracked_connection {
    uint64_t id;
    struct connection_entry *entry; /* NULL once it has closed */
    char nic[NAME_BYTES];
    uint32_t sequence;
    struct connection_state state;   /* as last read */
    struct connection_state counted; /* as of its last rates */
    struct connection_move move;     /* the latest that it was given */

    struct survey *survey; /* NULL while it is not probed */
    uint32_t survey_version;
    struct subflow_ports held[2]; /* in the survey: its ports, and those of a move that waits */
    bool is_local;                /* the host has yet to place it, and no scheduler will */

    bool is_known; /* to the scheduler */
    bool is_changed;
    bool has_new_choices;
    struct probed_path paths[MAX_SUBFLOWS]; /* room for a report */
    TAILQ_ENTRY(tracked_connection) in_tracker;
};

TAILQ_HEAD(tracked_connections, tracked_connection);

static inline bool tracked_is_moving(const struct tracked_connection *tracked)
{
    return tracked->move.move != 0 && tracked->move.move != tracked->state.move;
}
