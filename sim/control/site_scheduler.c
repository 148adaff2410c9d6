#include "sim/control/site_scheduler.h"

#include "model/counters/port.h"
#include "scheduler/round.h"

/* What the daemon takes for a report that needs no answer (scripts/bench/scheduler). */
#define TAKE_NS (5 * MICROSECOND_NS)

static bool send_message(void *context, const struct peer *peer, const struct message *message)
{
    (void)context;
    return lan_send(peer, message);
}

static bool run_round(void *owner, struct error *error)
{
    struct site_scheduler *scheduler = owner;
    struct station *station = &scheduler->station;
    struct lan *lan = scheduler->lan;
    const int64_t now_ns = lan_clock_ns(lan, station);
    int64_t round_ns = 0;
    struct peer peer = {0};
    const struct message *message;

    (void)error;
    if (!station->is_up || station->is_frozen)
        return true;
    for (int i = 0; i < ROUND_MAX_MESSAGES && (message = lan_receive(lan, station, &peer)); i++) {
        scheduler_take(scheduler->cluster, &peer, message, now_ns);
        round_ns += TAKE_NS;
    }
    round_ns += round_rest_ns(scheduler_settle(scheduler->cluster, now_ns));
    scheduler_note_lag(scheduler->cluster, round_lag_ns(&scheduler->last_round_ns, round_ns));
    station->busy_until_ns = lan->events->now_ns + clock_later(round_ns, 1);
    lan_wake(lan, station,
             STAILQ_EMPTY(&station->inbox)
                 ? scheduler_deadline_ns(scheduler->cluster) - station->clock_offset_ns
                 : 0);
    return true;
}

bool site_scheduler_init(struct site_scheduler *scheduler, struct lan *lan,
                         const struct scheduler_options *options)
{
    scheduler->lan = lan;
    scheduler->options = *options;
    scheduler->options.send = send_message;
    lan->schedulers[lan->scheduler_count++] = &scheduler->station;
    return lan_add_station(lan, &scheduler->station, run_round, scheduler);
}

bool site_scheduler_start(struct site_scheduler *scheduler, struct error *error)
{
    struct station *station = &scheduler->station;
    const int64_t now_ns = lan_clock_ns(scheduler->lan, station);

    scheduler->cluster = scheduler_create(&scheduler->options, now_ns, now_ns, error);
    station->is_up = scheduler->cluster != NULL;
    station->started_ns = scheduler->lan->events->now_ns;
    lan_wake(scheduler->lan, station, 0);
    return station->is_up;
}

void site_scheduler_kill(struct site_scheduler *scheduler)
{
    scheduler_destroy(scheduler->cluster);
    scheduler->cluster = NULL;
    scheduler->station.is_up = false;
    lan_discard(scheduler->lan, &scheduler->station.inbox);
}

void site_scheduler_sample_link(struct site_scheduler *scheduler, uint32_t link,
                                const struct link_sample *sample)
{
    const int64_t now_ns = lan_clock_ns(scheduler->lan, &scheduler->station);
    struct port_sample port = {
        .interval_ns = sample->interval_ns, .end_ns = now_ns - sample->age_ns, .speed_bps = NAN};

    if (!scheduler->station.is_up || scheduler->station.is_frozen)
        return;
    for (enum port_counter counter = 0; counter < PORT_COUNTERS; counter++)
        port.counts[counter] = counter == PORT_SENT_BYTES ? sample->sent_bytes : NAN;
    scheduler_take_scraped(scheduler->cluster, 0, link, &port, sample->lifetime_ns, now_ns);
    lan_wake(scheduler->lan, &scheduler->station, 0);
}
