/*
 * The control network: a bridge with a port for each station, apart from the jobs' links. A station
 * that is cut off keeps its carrier, and what it sends or is sent vanishes. For use in a sandbox.
 */
#pragma once

#include "common/base/error.h"

#include <netinet/in.h>

#define LAN_MAX_STATIONS 16

struct lan {
    int bridge_fd; /* each is a network namespace */
    int station_fds[LAN_MAX_STATIONS];
    uint32_t station_count;
};

/* All of these move the calling thread to another namespace. */

bool lan_build(struct lan *lan, struct error *error);

/* Makes that namespace, or a new one for -1, the next station. */
bool lan_join(struct lan *lan, int namespace_fd, struct error *error);

bool lan_plug(const struct lan *lan, uint32_t station, bool is_plugged, struct error *error);

/* Takes away, or gives back, one station's route to another. */
bool lan_route(const struct lan *lan, uint32_t from, uint32_t to, bool has_route,
               struct error *error);

bool lan_enter(const struct lan *lan, uint32_t station, struct error *error);

struct in_addr lan_address(uint32_t station);
