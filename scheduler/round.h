/*
 * The timing of the scheduler's loop, in the daemon and in the simulator. In each round it takes
 * the messages that are waiting, decides once, sends orders, and rests while they are written.
 */
#pragma once

#include "common/gate/gate.h"

#include <stddef.h>

/*
 * When the scheduler is behind, one decision answers many reports. This bound keeps a flood from
 * starving the orders.
 */
#define ROUND_MAX_MESSAGES 4096

/* About what ZeroMQ takes to write one message. */
#define ROUND_MESSAGE_NS (20 * MICROSECOND_NS)

/* So few messages are not worth a sleep. */
#define ROUND_FEW_MESSAGES 16

/*
 * Orders decided before ZeroMQ has written the last batch would only queue behind it and go stale,
 * so the loop waits and merges reports instead.
 */
static inline int64_t round_rest_ns(size_t sent_count)
{
    if (sent_count <= ROUND_FEW_MESSAGES)
        return 0;
    return clock_earlier((int64_t)sent_count * ROUND_MESSAGE_NS, GATE_LEASE_NS / 2);
}

/*
 * A round that sends to a hundred hosts takes this long. Calling that a backlog would raise the
 * size below which collectives go unreported, and those would then pass for background traffic.
 */
#define ROUND_USUAL_NS (2 * MILLISECOND_NS)

/* One long round may be a change of mode or a hiccup. Two in a row are a backlog. */
static inline int64_t round_lag_ns(int64_t *last_round_ns, int64_t round_ns)
{
    const int64_t lag_ns = clock_earlier(round_ns, *last_round_ns);

    *last_round_ns = round_ns;
    return lag_ns > ROUND_USUAL_NS ? lag_ns : 0;
}
