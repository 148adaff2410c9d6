#include "sim/control/lan.h"

/* The control delay is the mean time that a ring, a report and its order take together. */
#define DOORBELL_PART 0.2
#define MESSAGE_PART 0.4

/* Of each part's logarithm: one in a hundred then takes about three times the mean. */
#define DELAY_SIGMA 0.5

/* ZeroMQ dials this often until a scheduler that has restarted answers. */
#define RECONNECT_NS (100 * MILLISECOND_NS)

/* Each host has been up for once to twice this. */
#define UPTIME_NS (86400 * SECOND_NS)

#define USUAL_MESSAGE_BYTES 2048

/* What a scheduler knows a line by. */
struct address {
    struct lan_line *line;
    uint64_t connection;
};

struct packet {
    struct event arrival;
    struct address address;
    struct trip trip;
    struct message message;
    msgpack_zone *zone; /* holds what that points to */
    STAILQ_ENTRY(packet) waiting;
    struct packet *next_spare;
    struct packet *next_made;
};

void lan_clear(struct lan *lan)
{
    for (struct packet *packet; (packet = lan->all_packets);) {
        lan->all_packets = packet->next_made;
        msgpack_zone_free(packet->zone);
        free(packet);
    }
}

bool lan_add_station(struct lan *lan, struct station *station,
                     bool (*serve)(void *owner, struct error *error), void *owner)
{
    station->clock_offset_ns = (int64_t)((1 + random_uniform(&lan->random)) * (double)UPTIME_NS);
    STAILQ_INIT(&station->inbox);
    return event_queue_add(lan->events, &station->wake, serve, owner);
}

static int64_t draw_delay_ns(struct lan *lan, double part)
{
    return (int64_t)((double)lan->control_delay_ns * part *
                     random_jitter(&lan->random, DELAY_SIGMA));
}

int64_t lan_doorbell_ns(struct lan *lan)
{
    return draw_delay_ns(lan, DOORBELL_PART);
}

void lan_wake(struct lan *lan, struct station *station, int64_t at_ns)
{
    at_ns = clock_later(clock_later(at_ns, station->busy_until_ns), lan->events->now_ns);
    if (station->wake.timer.place == 0 || at_ns < station->wake.timer.at_ns)
        event_queue_set(lan->events, &station->wake, at_ns);
}

static void recycle(struct lan *lan, struct packet *packet)
{
    packet->next_spare = lan->spare_packets;
    lan->spare_packets = packet;
}

void lan_discard(struct lan *lan, struct packets *inbox)
{
    for (struct packet *packet; (packet = STAILQ_FIRST(inbox));) {
        STAILQ_REMOVE_HEAD(inbox, waiting);
        recycle(lan, packet);
    }
}

static bool arrive(void *owner, struct error *error)
{
    struct packet *packet = owner;
    struct lan_line *line = packet->address.line;
    struct lan *lan = line->lan;
    struct station *scheduler = lan->schedulers[packet->trip.scheduler];

    (void)error;
    if (packet->trip.is_to_agent && packet->address.connection == line->connection) {
        STAILQ_INSERT_TAIL(&line->inbox, packet, waiting);
        if (line->wakes)
            lan_wake(lan, line->agent, 0);
    } else if (!packet->trip.is_to_agent && scheduler->is_up &&
               scheduler->started_ns <= packet->trip.sent_ns) {
        STAILQ_INSERT_TAIL(&scheduler->inbox, packet, waiting);
        lan_wake(lan, scheduler, 0);
    } else {
        recycle(lan, packet);
    }
    return true;
}

static struct packet *make_packet(struct lan *lan)
{
    struct packet *packet = lan->spare_packets;

    if (packet) {
        lan->spare_packets = packet->next_spare;
        return packet;
    }
    packet = calloc(1, sizeof *packet);
    if (!packet)
        return NULL;
    packet->next_made = lan->all_packets;
    lan->all_packets = packet;
    packet->zone = msgpack_zone_new(USUAL_MESSAGE_BYTES);
    return packet->zone && event_queue_add(lan->events, &packet->arrival, arrive, packet) ? packet
                                                                                          : NULL;
}

static void post(struct address address, const struct trip *trip, int64_t arrival_ns,
                 const struct message *message)
{
    if (arrival_ns == NEVER_NS)
        return;

    struct lan *lan = address.line->lan;
    struct packet *packet = make_packet(lan);

    if (!packet)
        (void)error_no_memory(&lan->fault);
    if (!packet || !message_copy(message, packet->zone, &packet->message, &lan->fault))
        return;
    packet->address = address;
    packet->trip = *trip;
    event_queue_set(lan->events, &packet->arrival, arrival_ns);
}

static void send_on(struct lan_line *line, bool is_to_agent, const struct message *message)
{
    struct lan *lan = line->lan;
    const int64_t now_ns = lan->events->now_ns;
    const struct address address = {line, line->connection};
    int64_t *last_ns = &line->last_arrival_ns[is_to_agent];

    *last_ns = clock_later(*last_ns, now_ns + draw_delay_ns(lan, MESSAGE_PART));

    struct trip trip = {line->node, line->scheduler, is_to_agent, now_ns, *last_ns, NEVER_NS};

    if (lan->hooks)
        lan->hooks->route(lan->hooks->context, &trip, message);
    post(address, &trip, trip.arrival_ns, message);
    post(address, &trip, trip.repeat_ns, message);
}

/* NULL where there is none. The packet is good until the next is opened. */
static struct packet *open_first(struct lan *lan, struct packets *inbox)
{
    struct packet *packet = STAILQ_FIRST(inbox);

    if (!packet)
        return NULL;
    STAILQ_REMOVE_HEAD(inbox, waiting);
    if (lan->open_packet)
        recycle(lan, lan->open_packet);
    return lan->open_packet = packet;
}

const struct message *lan_receive(struct lan *lan, struct station *scheduler, struct peer *peer)
{
    const struct packet *packet = open_first(lan, &scheduler->inbox);

    if (!packet)
        return NULL;
    peer->length = sizeof packet->address;
    memcpy(peer->bytes, &packet->address, sizeof packet->address);
    return &packet->message;
}

bool lan_send(const struct peer *peer, const struct message *message)
{
    struct address address;

    memcpy(&address, peer->bytes, sizeof address);
    if (address.connection != address.line->connection)
        return false;
    send_on(address.line, true, message);
    return true;
}

int64_t lan_line_ready_ns(const struct lan_line *line)
{
    const struct station *scheduler = line->lan->schedulers[line->scheduler];

    if (line->connection == 0 || !scheduler->is_up)
        return NEVER_NS;
    return line->dialled_ns >= scheduler->started_ns ? line->dialled_ns
                                                     : scheduler->started_ns + RECONNECT_NS;
}

static void line_disconnect(struct line *base)
{
    struct lan_line *line = (struct lan_line *)base;

    line->connection = 0;
    lan_discard(line->lan, &line->inbox);
}

static bool line_connect(struct line *base, const char *endpoint, struct error *error)
{
    struct lan_line *line = (struct lan_line *)base;

    (void)error;
    line_disconnect(base);
    line->scheduler = (size_t)(endpoint[strlen(endpoint) - 1] - '0');
    line->connection = ++line->lan->last_connection;
    line->dialled_ns = line->lan->events->now_ns;
    return true;
}

static bool line_can_send(const struct line *base)
{
    const struct lan_line *line = (const struct lan_line *)base;

    return lan_line_ready_ns(line) <= line->lan->events->now_ns;
}

/* The simulated schedulers have no keys. */
static bool line_check_accepted(struct line *base, struct error *error)
{
    (void)base, (void)error;
    return true;
}

static bool line_send(struct line *base, const struct message *message)
{
    if (!line_can_send(base))
        return false;
    send_on((struct lan_line *)base, false, message);
    return true;
}

static enum channel_result line_receive(struct line *base, struct message *message,
                                        struct error *error)
{
    struct lan_line *line = (struct lan_line *)base;
    const struct site_hooks *hooks = line->lan->hooks;
    const struct packet *packet = open_first(line->lan, &line->inbox);

    (void)error;
    if (!packet)
        return CHANNEL_EMPTY;
    *message = packet->message;
    if (hooks)
        hooks->deliver(hooks->context, &packet->trip, message);
    return CHANNEL_MESSAGE;
}

void lan_line_init(struct lan_line *line, struct lan *lan, struct station *agent, uint32_t node)
{
    *line = (struct lan_line){.line = {line_connect, line_disconnect, line_disconnect,
                                       line_can_send, line_check_accepted, line_send, line_receive},
                              .lan = lan,
                              .agent = agent,
                              .node = node};
    STAILQ_INIT(&line->inbox);
}
