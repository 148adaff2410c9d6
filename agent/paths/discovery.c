#include "agent/paths/discovery.h"

#include "common/base/clock.h"
#include "common/base/map.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define PROBE_INTERVAL_NS (SECOND_NS / DISCOVERY_PROBES_PER_S)

/* It doubles with each try, since a probe may be waiting in a long queue. */
#define FIRST_TIMEOUT_NS (100 * MILLISECOND_NS)

/* The destinations are checked in rotation. */
#define CHECK_INTERVAL_NS (250 * MILLISECOND_NS)

/*
 * When a path has changed, all are checked at once. A change leaves many ports where they were, so
 * each destination has several traced, until the host has traced so many in all.
 */
#define DOUBT_INTERVAL_NS (5 * SECOND_NS)
#define DOUBTED_PORTS_FOR_EACH 8
#define DOUBTED_PORTS 64

/* More than a host has NICs. */
#define MAX_IDLE_SOURCES 256

struct source {
    struct survey_source known; /* first, so that it leads back here */
    uint8_t address[16];
    uint32_t destination_count;
};

struct destination {
    struct survey survey; /* first, so that the survey leads back here */
    uint32_t users;
    bool is_busy; /* it may have a probe to send */
    TAILQ_ENTRY(destination) in_use;
    TAILQ_ENTRY(destination) in_work;
};

TAILQ_HEAD(destinations, destination);

struct flight {
    struct destination *destination; /* NULL where the slot is free */
    struct probe probe;
    int64_t timeout_ns;
};

struct discovery {
    struct prober *prober;
    struct random random;
    struct map destinations;    /* by their ends */
    struct map sources;         /* by address */
    struct destinations used;   /* the next to be checked is first */
    struct destinations cached; /* the longest unused is first */
    struct destinations busy;   /* served in order, so that the first job is known first */
    struct flight flights[PROBE_SLOTS];
    int64_t paid_until_ns; /* at its rate, the probes so far would have taken until then */
    int64_t check_ns;
    int64_t doubt_ns;
    int64_t due_ns;
    uint64_t version;
    uint64_t probe_count;
};

struct discovery *discovery_create(struct prober *prober, uint64_t seed)
{
    struct discovery *discovery = calloc(1, sizeof *discovery);

    if (!discovery)
        return NULL;
    discovery->prober = prober;
    discovery->random.state = seed;
    discovery->paid_until_ns = INT64_MIN;
    discovery->due_ns = NEVER_NS;
    TAILQ_INIT(&discovery->used);
    TAILQ_INIT(&discovery->cached);
    TAILQ_INIT(&discovery->busy);
    return discovery;
}

static void set_busy(struct discovery *discovery, struct destination *destination, bool is_busy)
{
    if (is_busy && !destination->is_busy)
        TAILQ_INSERT_TAIL(&discovery->busy, destination, in_work);
    else if (!is_busy && destination->is_busy)
        TAILQ_REMOVE(&discovery->busy, destination, in_work);
    destination->is_busy = is_busy;
    discovery->due_ns = is_busy ? 0 : discovery->due_ns;
}

static void end_flight(struct discovery *discovery, uint32_t slot)
{
    discovery->flights[slot].destination = NULL;
    discovery->prober->end(discovery->prober, slot);
}

/* It must be in no list but that of the busy. */
static void forget(struct discovery *discovery, struct destination *destination)
{
    for (uint32_t slot = 0; slot < PROBE_SLOTS; slot++) {
        if (discovery->flights[slot].destination == destination)
            end_flight(discovery, slot);
    }
    set_busy(discovery, destination, false);
    map_remove(&discovery->destinations, &destination->survey.ends, sizeof(struct flow_ends));
    ((struct source *)destination->survey.source)->destination_count--;
    survey_clear(&destination->survey);
    free(destination);
}

void discovery_destroy(struct discovery *discovery)
{
    struct destination *destination;

    if (!discovery)
        return;
    MAP_FOR_EACH(destination, &discovery->destinations)
        forget(discovery, destination);
    map_free_values(&discovery->sources);
    free(discovery);
}

static bool make_room(struct discovery *discovery)
{
    struct destination *oldest = TAILQ_FIRST(&discovery->cached);

    if (map_count(&discovery->destinations) < DISCOVERY_MAX_SURVEYS)
        return true;
    if (!oldest)
        return false;
    TAILQ_REMOVE(&discovery->cached, oldest, in_use);
    forget(discovery, oldest);
    return true;
}

/* What is known of a source outlasts its destinations, while there is room. */
static struct source *find_source(struct discovery *discovery, const uint8_t address[16])
{
    struct source *source;

    MAP_FOR_EACH(source, &discovery->sources) {
        if (map_count(&discovery->sources) < MAX_IDLE_SOURCES)
            break;
        if (source->destination_count == 0) {
            map_remove(&discovery->sources, source->address, sizeof source->address);
            free(source);
        }
    }
    source = map_get_or_add(&discovery->sources, address, sizeof source->address, sizeof *source);
    if (source)
        memcpy(source->address, address, sizeof source->address);
    return source;
}

static struct destination *add_destination(struct discovery *discovery,
                                           const struct flow_ends *ends)
{
    struct source *source = make_room(discovery) ? find_source(discovery, ends->source) : NULL;

    if (!source)
        return NULL;

    struct destination *destination =
        map_get_or_add(&discovery->destinations, ends, sizeof *ends, sizeof *destination);

    if (!destination)
        return NULL;
    source->destination_count++;
    survey_begin(&destination->survey, ends, &source->known);
    TAILQ_INSERT_TAIL(&discovery->cached, destination, in_use);
    return destination;
}

struct survey *discovery_use(struct discovery *discovery, const struct flow_ends *ends)
{
    struct destination *destination = map_get(&discovery->destinations, ends, sizeof *ends);

    if (!destination && !(destination = add_destination(discovery, ends)))
        return NULL;
    if (destination->users++ == 0) {
        TAILQ_REMOVE(&discovery->cached, destination, in_use);
        TAILQ_INSERT_TAIL(&discovery->used, destination, in_use);
        survey_check(&destination->survey, &discovery->random);
        set_busy(discovery, destination, true);
    }
    return &destination->survey;
}

void discovery_release(struct discovery *discovery, struct survey *survey)
{
    struct destination *destination = (struct destination *)survey;

    if (--destination->users > 0)
        return;
    TAILQ_REMOVE(&discovery->used, destination, in_use);
    set_busy(discovery, destination, false);
    /* The next TCP connection will be to another port. */
    if (survey->ends.protocol == IPPROTO_TCP || survey->is_ranging)
        forget(discovery, destination);
    else
        TAILQ_INSERT_TAIL(&discovery->cached, destination, in_use);
}

bool discovery_hold_port(struct discovery *discovery, struct survey *survey, uint16_t port)
{
    set_busy(discovery, (struct destination *)survey, true);
    return survey_hold_port(survey, port);
}

void discovery_doubt(struct discovery *discovery, int64_t now_ns)
{
    struct destination *destination;
    size_t total = 0;

    if (now_ns < discovery->doubt_ns)
        return;
    discovery->doubt_ns = now_ns + DOUBT_INTERVAL_NS;
    TAILQ_FOREACH(destination, &discovery->used, in_use) {
        const size_t count = total < DOUBTED_PORTS ? DOUBTED_PORTS_FOR_EACH : 1;

        survey_doubt(&destination->survey, &discovery->random, count);
        set_busy(discovery, destination, true);
        total += count;
    }
}

static void check_all(struct discovery *discovery)
{
    struct destination *destination;

    TAILQ_FOREACH(destination, &discovery->used, in_use) {
        survey_check(&destination->survey, &discovery->random);
        set_busy(discovery, destination, true);
    }
}

void discovery_take_answer(struct discovery *discovery, uint32_t slot, uint64_t hop, int64_t now_ns)
{
    const struct flight flight = discovery->flights[slot];

    if (!flight.destination)
        return;

    struct survey *survey = &flight.destination->survey;
    const uint32_t version = survey->version;
    const bool had_changed = survey->has_changed;
    const uint32_t *path_count = &survey->source->path_counts[survey->hop_count];
    const uint32_t earlier_count = *path_count;

    end_flight(discovery, slot);
    survey_take_answer(survey, &flight.probe, hop, now_ns);
    discovery->version += survey->version != version;
    discovery->due_ns = 0;
    set_busy(discovery, flight.destination, flight.destination->users > 0);
    /* Routes seldom change for one destination alone. */
    if (earlier_count > 0 && *path_count > earlier_count)
        check_all(discovery);
    else if (survey->has_changed && !had_changed)
        discovery_doubt(discovery, now_ns);
}

/*
 * Linux answers one peer about once a second, so only one survey counts the switches to a host.
 * Returns whether this one must wait for another to.
 */
static bool share_range(struct discovery *discovery, struct survey *survey)
{
    const struct destination *other;

    TAILQ_FOREACH(other, &discovery->used, in_use) {
        const struct survey *ranged = &other->survey;

        if (ranged == survey ||
            memcmp(&ranged->ends, &survey->ends, offsetof(struct flow_ends, destination_port)) != 0)
            continue;
        if (ranged->is_in_round || ranged->knowledge == PATHS_KNOWN ||
            ranged->knowledge == PATHS_ONE_SWITCH) {
            survey_copy_range(survey, ranged);
            discovery->version++;
            return false;
        }
        if (ranged->range.is_in_flight)
            return true;
    }
    return false;
}

static int64_t next_probe_ns(const struct discovery *discovery, int64_t now_ns)
{
    return clock_later(discovery->paid_until_ns, now_ns) -
           (DISCOVERY_BURST_PROBES - 1) * PROBE_INTERVAL_NS;
}

/* Fills the flight, unless no destination has anything to send. */
static bool find_probe(struct discovery *discovery, struct flight *flight, int64_t now_ns)
{
    for (struct destination *each = TAILQ_FIRST(&discovery->busy), *next; each; each = next) {
        struct survey *survey = &each->survey;
        unsigned tries;

        next = TAILQ_NEXT(each, in_work);
        if (survey->is_ranging && (survey->range.is_in_flight || share_range(discovery, survey)))
            continue;
        if (survey_next_probe(survey, &discovery->random, now_ns, &flight->probe, &tries)) {
            flight->destination = each;
            flight->timeout_ns = now_ns + (FIRST_TIMEOUT_NS << tries);
            return true;
        }
        set_busy(discovery, each, survey->is_in_round);
    }
    return false;
}

/* Returns when its rate will allow a probe that it has held back, or NEVER_NS. */
static int64_t send_probes(struct discovery *discovery, int64_t now_ns)
{
    for (uint32_t slot = 0; slot < PROBE_SLOTS && !TAILQ_EMPTY(&discovery->busy); slot++) {
        struct flight *flight = &discovery->flights[slot];

        if (flight->destination)
            continue;
        if (next_probe_ns(discovery, now_ns) > now_ns)
            return next_probe_ns(discovery, now_ns);
        if (!find_probe(discovery, flight, now_ns))
            break;
        discovery->paid_until_ns =
            clock_later(discovery->paid_until_ns, now_ns) + PROBE_INTERVAL_NS;
        if (discovery->prober->send(discovery->prober, slot, &flight->probe))
            discovery->probe_count++;
        else
            flight->timeout_ns = now_ns + 1;
    }
    return NEVER_NS;
}

static void check_next(struct discovery *discovery, int64_t now_ns)
{
    struct destination *next = TAILQ_FIRST(&discovery->used);

    if (!next || now_ns < discovery->check_ns)
        return;
    discovery->check_ns = now_ns + CHECK_INTERVAL_NS;
    TAILQ_REMOVE(&discovery->used, next, in_use);
    TAILQ_INSERT_TAIL(&discovery->used, next, in_use);
    survey_check(&next->survey, &discovery->random);
    set_busy(discovery, next, true);
}

void discovery_serve(struct discovery *discovery, int64_t now_ns)
{
    if (now_ns < discovery->due_ns)
        return;
    for (uint32_t slot = 0; slot < PROBE_SLOTS; slot++) {
        if (now_ns >= discovery->flights[slot].timeout_ns)
            discovery_take_answer(discovery, slot, 0, now_ns);
    }
    check_next(discovery, now_ns);

    int64_t due_ns = send_probes(discovery, now_ns);

    if (!TAILQ_EMPTY(&discovery->used))
        due_ns = clock_earlier(due_ns, discovery->check_ns);
    for (uint32_t slot = 0; slot < PROBE_SLOTS; slot++) {
        if (discovery->flights[slot].destination)
            due_ns = clock_earlier(due_ns, discovery->flights[slot].timeout_ns);
    }
    discovery->due_ns = due_ns;
}

int64_t discovery_deadline_ns(const struct discovery *discovery)
{
    return discovery->due_ns;
}

uint64_t discovery_version(const struct discovery *discovery)
{
    return discovery->version;
}

uint64_t discovery_probe_count(const struct discovery *discovery)
{
    return discovery->probe_count;
}
