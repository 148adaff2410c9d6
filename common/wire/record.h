/*
 * Recordings: what a scheduler saw, as a stream of checksummed msgpack (docs/traces.md).
 *
 * Each record names hosts and switches outright and may be repeated, so a reader that has lost
 * some can go on with the rest. Records borrow their lists and texts as messages do.
 */
#pragma once

#include "common/base/clock.h"
#include "common/wire/codec.h"
#include "common/wire/health.h"

/* Rises only for a change that an older reader could not ignore. */
#define RECORD_VERSION 1

/* A frame is the msgpack array [CRC-32 of the record, the record as bin], in fixed widths. */
#define RECORD_HEAD_BYTES 11
/* clang-format off */
#define RECORD_BLANK_HEAD {0x92, 0xce, 0, 0, 0, 0, 0xc6, 0, 0, 0, 0}
/* clang-format on */
#define RECORD_MAX_BYTES (64 << 20)

/* A pattern that no collective has used for so long is recorded again, so readers may forget it. */
#define RECORD_PATTERN_REST_NS (10 * SECOND_NS)

#define RECORD_START_TYPE "tactus-recording"

/* Begins each file, and each run of a scheduler that appends to one. */
struct record_start {
    int64_t unix_ns; /* when the scheduler started; other times count from then */
    const char *policy;
    bool sprays;
    int64_t origin_ns;    /* after a reload, the `unix_ns` of the same scheduler's first; else 0 */
    uint64_t last_suffix; /* the highest that rotation had given a file before this one */
    /* Of a scheduler that found a recording to append to; else 0. They order it without a clock. */
    int64_t series_ns;     /* when the first of those that wrote to the file in turn started */
    uint64_t series_place; /* higher for each later one */
};

struct record_cable {
    const char *from;
    const char *to;
    bool from_host;
    bool to_host;
    uint32_t port;       /* of `from`: with it, the cable's identity */
    double capacity_bps; /* 0 where unknown */
};

struct record_flow {
    const char *from;
    const char *to;
    uint32_t from_nic;
    uint32_t to_nic;
    double share;  /* payload for each byte of the collective's size */
    uint64_t path; /* as a connection's (model/traffic/connection.h); 0 where unknown */
};

/* The flows of one kind of collective on one communicator. It precedes those that use it. */
struct record_pattern {
    uint64_t pattern; /* unique in the run */
    const char *job;
    const char *tenant;
    double weight;
    uint64_t communicator;
    const char *sender; /* of send/recv, which each host does in its own time; else "" */
    uint32_t size;
    uint32_t kind; /* enum collective_kind */
    double goodput;
    const struct record_flow *flows;
    size_t flow_count;
    uint64_t job_run; /* which run of its job, among all that the scheduler saw; 0 where unknown */
};

struct record_collective {
    uint64_t pattern;
    uint64_t bytes;
    int64_t ready_ns; /* on the first host */
    int64_t done_ns;  /* on the last */
    int64_t late_ns;  /* how long after the first host the last was ready; 0 if hardly at all */
    const char *late_host;
    int64_t held_ns;    /* that orders would have cost it on idle links */
    uint64_t limit_bps; /* an operator's, at each host; or 0 */
};

/* Something was wrong with a link for a while. It follows the link's cable. */
struct record_link {
    const char *link;
    int64_t from_ns;
    int64_t to_ns;
    double capacity_bps; /* where that was less than its cable's; else 0 */
    bool is_down;
    double background_bps;
};

/*
 * Tells a reader that keeps up with the scheduler that time has passed. A file has one only where
 * the wall clock has stepped.
 */
struct record_clock {
    int64_t time_ns;
    int64_t unix_ns; /* what the wall clock was then set to; or 0 */
};

/* A stretch of a transfer, over which its rate was about even. */
struct record_transfer {
    uint64_t transfer; /* numbered along with the patterns */
    const char *job;
    const char *tenant;
    const char *host;
    const char *peer; /* which the fabric may lack */
    bool is_write;    /* to the peer */
    uint64_t bytes;
    int64_t from_ns;
    int64_t to_ns;
    int64_t due_ns; /* its deadline, or 0 */
};

/* A job's health as it changes, and again every few seconds for as long as it has a cause. */
struct record_health {
    const char *job;
    const char *tenant;
    int64_t time_ns;
    struct health health;
};

enum record_type {
    RECORD_START,
    RECORD_CABLE,
    RECORD_PATTERN,
    RECORD_COLLECTIVE,
    RECORD_LINK,
    RECORD_CLOCK,
    RECORD_TRANSFER,
    RECORD_HEALTH,
};

struct record {
    enum record_type type;
    union {
        struct record_start start;
        struct record_cable cable;
        struct record_pattern pattern;
        struct record_collective collective;
        struct record_link link;
        struct record_clock clock;
        struct record_transfer transfer;
        struct record_health health;
    } as;
};

/* Appends a frame. False, with the buffer as it was, if memory runs out or it is too large. */
bool record_encode(const struct record *record, msgpack_sbuffer *buffer);

/* The length of the whole frame that begins with these RECORD_HEAD_BYTES, or 0 if none does. */
size_t record_frame_bytes(const uint8_t *head);

/* Checks a whole frame and decodes it. Clears the zone first. */
enum codec_result record_decode(const uint8_t *frame, msgpack_zone *zone, struct record *record,
                                struct error *error);
