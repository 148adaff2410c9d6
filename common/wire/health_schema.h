/* The keys of a struct health, which messages and records share. Private to this folder. */
#pragma once

#include "common/wire/codec.h"
#include "common/wire/health.h"

SCHEMA(health_rank, FIELD("rank", health_rank, rank), FIELD("host", health_rank, host),
       FIELD("pid", health_rank, pid), FIELD("gpu", health_rank, gpu));

SCHEMA(health_connection, FIELD("from_rank", health_connection, from.rank),
       FIELD("from_host", health_connection, from.host),
       FIELD("from_pid", health_connection, from.pid),
       FIELD("from_gpu", health_connection, from.gpu), FIELD("to_rank", health_connection, to.rank),
       FIELD("to_host", health_connection, to.host), FIELD("to_pid", health_connection, to.pid),
       FIELD("to_gpu", health_connection, to.gpu));

SCHEMA(health_link, FIELD("name", health_link, name));

/* For a struct that has a member `struct health health`. */
#define HEALTH_FIELDS(tag)                                                                   \
    ENUM("health", tag, health.cause, HEALTH_CAUSES), FIELD("since_s", tag, health.since_s), \
        FIELD("cost", tag, health.cost), FIELD("health_text", tag, health.text),             \
        LIST("ranks", tag, health.ranks, health.rank_count, health_rank),                    \
        FIELD("more_ranks", tag, health.more_ranks),                                         \
        FIELD("unknown_ranks", tag, health.unknown_ranks),                                   \
        LIST("bad_connections", tag, health.connections, health.connection_count,            \
             health_connection),                                                             \
        LIST("bad_links", tag, health.links, health.link_count, health_link)
