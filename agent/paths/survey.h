/*
 * What is known of the paths to one destination, and which probe to send next. A TRACE probes one
 * source port, a switch at a time. A survey goes through these steps:
 *
 *   1. It counts the switches on the way, with probes to traceroute's port. So no probe with the
 *      connection's own five-tuple need reach the other host.
 *   2. In a ROUND, it traces random ports until more are unlikely to show another path.
 *   3. From then on, it checks one port now and then. If that has changed, another round follows.
 *
 * What it has published stands until a round ends. It has no clock, and sends nothing itself.
 */
#pragma once

#include "agent/paths/prober.h"
#include "common/base/random.h"
#include "common/wire/path.h"

struct trace {
    struct probed_path path; /* as last found */
    uint64_t seen[PATH_HOPS];
    uint32_t holders; /* subflows that use the port, or have been told to */
    uint8_t seen_count;
    uint8_t tries; /* of the next hop */
    bool is_due;
    bool is_in_flight;
};

/* What one source address has shown, for all its destinations. */
struct survey_source {
    uint32_t path_counts[PATH_HOPS + 1]; /* the most to one destination, by number of hops */
    uint32_t alike_ends;                 /* traces in a row that ended where the one before did */
};

struct survey {
    struct flow_ends ends;
    struct survey_source *source;

    /* What it has published. The version rises whenever these, or a held port's path, change. */
    uint32_t version;
    enum path_knowledge knowledge;
    struct probed_path choices[PATH_MAX_CHOICES];
    size_t choice_count;

    bool is_ranging;
    struct trace range;
    uint32_t hop_count; /* found so far, while it is ranging */

    struct trace *traces;
    size_t trace_count;
    size_t trace_capacity;
    bool is_in_round;
    bool has_changed;  /* some port's path, in this round */
    uint64_t last_hop; /* as found in its first round, while that lasts */
    uint32_t lost_count;
    uint32_t check_count;
    uint32_t expected_count; /* of paths, by its source, when it last published */
    uint32_t unsteadiness;   /* of ports' paths, as checks have found */
    int64_t retry_ns;        /* when one that has given up begins again; or NEVER_NS */
    int64_t rest_ns;
};

/* Borrows the source. Release it with survey_clear(). */
void survey_begin(struct survey *survey, const struct flow_ends *ends,
                  struct survey_source *source);
void survey_clear(struct survey *survey);

/* Spares it the first step, which one to the same host has taken. */
void survey_copy_range(struct survey *survey, const struct survey *ranged);

/* A subflow begins or ceases to use the port. Holding fails where there is no room. */
bool survey_hold_port(struct survey *survey, uint16_t port);
void survey_drop_port(struct survey *survey, uint16_t port);

/* A connection could not have the port, which is offered no more. */
void survey_reject_port(struct survey *survey, uint16_t port);

/* Of a port that is held. Its hops are 0 where they are unknown. */
struct probed_path survey_path(const struct survey *survey, uint16_t port);

/* Has one port traced, or looks for more paths if others have more. It waits for other work. */
void survey_check(struct survey *survey, struct random *random);

/* Has up to so many of its ports traced again, because its paths may have changed. */
void survey_doubt(struct survey *survey, struct random *random, size_t port_count);

/* False where it has nothing to send for now. `*tries` says how often the probe has gone before. */
bool survey_next_probe(struct survey *survey, struct random *random, int64_t now_ns,
                       struct probe *probe, unsigned *tries);

/* The answer to a probe that it gave; 0 where none came. */
void survey_take_answer(struct survey *survey, const struct probe *probe, uint64_t hop,
                        int64_t now_ns);
