/*
 * The simulated network between agents and schedulers. It carries their messages, each after a
 * delay of its own and in order on one connection, as TCP does.
 */
#pragma once

#include "agent/line.h"
#include "common/base/random.h"
#include "common/rpc/endpoints.h"
#include "sim/control/hooks.h"
#include "sim/fluid/event_queue.h"

#include <sys/queue.h>

STAILQ_HEAD(packets, packet);

/* An agent's or a scheduler's process. */
struct station {
    struct event wake;
    bool is_up;
    bool is_frozen;
    int64_t started_ns;
    int64_t busy_until_ns;
    int64_t clock_offset_ns; /* no two hosts' clocks agree */
    struct packets inbox;    /* a scheduler's; an agent has one for each line */
};

struct lan_line {
    struct line line;
    struct lan *lan;
    struct station *agent;
    uint32_t node;
    bool wakes; /* its agent, when a message comes */
    size_t scheduler;
    uint64_t connection; /* 0 while it has none */
    int64_t dialled_ns;
    int64_t last_arrival_ns[2]; /* by `is_to_agent` */
    struct packets inbox;
};

/* Set the members up to `scheduler_count`, and zero the rest. */
struct lan {
    struct event_queue *events;
    const struct site_hooks *hooks; /* or NULL */
    int64_t control_delay_ns;
    struct random random;
    struct station *schedulers[ENDPOINTS_MAX];
    size_t scheduler_count;

    uint64_t last_connection;
    struct packet *open_packet;
    struct packet *spare_packets;
    struct packet *all_packets;
    struct error fault; /* why a message could not be carried, or "" */
};

/* How agents name the schedulers: the first so many of these. */
#define LAN_ENDPOINT_BYTES (sizeof "ipc://0")
#define LAN_ENDPOINTS "ipc://0,ipc://1,ipc://2,ipc://3,ipc://4,ipc://5,ipc://6,ipc://7"

void lan_clear(struct lan *lan);

/* Gives a zeroed station its clock, and calls `serve` whenever it wakes. False for lack of memory.
 */
bool lan_add_station(struct lan *lan, struct station *station,
                     bool (*serve)(void *owner, struct error *error), void *owner);

/* The line may then not move. */
void lan_line_init(struct lan_line *line, struct lan *lan, struct station *agent, uint32_t node);

/* When the line will be able to send; NEVER_NS while its scheduler is down. */
int64_t lan_line_ready_ns(const struct lan_line *line);

/* A scheduler's side, as channel_receive() and channel_send(). */
const struct message *lan_receive(struct lan *lan, struct station *scheduler, struct peer *peer);
bool lan_send(const struct peer *peer, const struct message *message);

void lan_discard(struct lan *lan, struct packets *inbox);

/* How long a process's ring takes to wake its agent. */
int64_t lan_doorbell_ns(struct lan *lan);

/* Has the station woken at that time, unless it is to wake sooner. */
void lan_wake(struct lan *lan, struct station *station, int64_t at_ns);

/* The time by the station's own clock. */
static inline int64_t lan_clock_ns(const struct lan *lan, const struct station *station)
{
    return lan->events->now_ns + station->clock_offset_ns;
}
