/* Whether a port has a link. The numbers are in messages. */
#pragma once

#include <stddef.h>

enum port_state {
    LINK_UNKNOWN,
    LINK_UP,
    LINK_DOWN,
    LINK_STATES,
};

/* "up", "down" or NULL. */
static inline const char *port_state_name(enum port_state state)
{
    return state == LINK_UP ? "up" : state == LINK_DOWN ? "down" : NULL;
}
