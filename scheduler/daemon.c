#include "scheduler/daemon.h"

#include "common/base/clock.h"
#include "common/rpc/keyring.h"
#include "engine/policy/policy.h"
#include "scheduler/metrics/monitor.h"
#include "scheduler/recording/attribution_worker.h"
#include "scheduler/recording/recorder.h"
#include "scheduler/recording/search_worker.h"
#include "scheduler/round.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* If reading two clocks took longer, the process was interrupted, and they cannot be compared. */
#define MAX_CLOCK_READING_NS (10 * MILLISECOND_NS)

/* How long a request for metrics may wait to be noticed. */
#define MONITOR_LOOK_NS (50 * MILLISECOND_NS)

/* What the loop serves beside its scheduler. */
struct loop {
    struct channel channel;
    struct inputs *inputs;
    struct monitor *monitor; /* or NULL */
    int signal_fd;
};

static void watch_wall_clock(struct scheduler *scheduler, int64_t now_ns)
{
    const int64_t unix_ns = clock_unix_ns();

    if (clock_now_ns() - now_ns < MAX_CLOCK_READING_NS)
        scheduler_note_time_of_day(scheduler, unix_ns, now_ns);
}

static bool send_message(void *channel, const struct peer *peer, const struct message *message)
{
    return channel_send(channel, peer, message);
}

static void receive(struct channel *channel, struct scheduler *scheduler)
{
    for (int i = 0; i < ROUND_MAX_MESSAGES; i++) {
        struct peer peer;
        struct message message;
        struct error fault;
        const enum channel_result receipt = channel_receive(channel, &peer, &message, &fault);

        if (receipt == CHANNEL_EMPTY)
            return;
        if (receipt == CHANNEL_MESSAGE)
            scheduler_take(scheduler, &peer, &message, clock_now_ns());
        else if (receipt != CHANNEL_UNIDENTIFIED)
            scheduler_count_malformed(scheduler, &fault);
        /* A peer of another version cannot read this, but will then say which are at odds. */
        if (receipt == CHANNEL_OTHER_VERSION || receipt == CHANNEL_UNIDENTIFIED)
            channel_send(channel, &peer,
                         &(struct message){MESSAGE_REPLY,
                                           .as.reply = {.refused = true, .text = fault.text}});
    }
}

/* Returns whether to stop. */
static bool take_signal(const struct loop *loop, struct scheduler *scheduler)
{
    struct signalfd_siginfo taken;

    if (read(loop->signal_fd, &taken, sizeof taken) != sizeof taken || taken.ssi_signo != SIGHUP)
        return true;
    if (loop->channel.keyring)
        keyring_reload(loop->channel.keyring);
    inputs_reload(loop->inputs, scheduler);
    return false;
}

/* Returns when to call again. */
static int64_t serve_monitor(struct monitor *monitor, struct scheduler *scheduler)
{
    if (!monitor)
        return NEVER_NS;
    if (monitor_look_in(monitor)) {
        msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
        const struct message status = scheduler_describe(scheduler, zone);

        monitor_give(monitor, &status);
        msgpack_zone_free(zone);
    }
    return clock_now_ns() + MONITOR_LOOK_NS;
}

static void run(struct loop *loop, struct scheduler *scheduler)
{
    int64_t last_round_ns = 0;

    for (bool stops = false; !stops;) {
        const int64_t monitor_ns = serve_monitor(loop->monitor, scheduler);
        const int64_t due_ns = clock_earlier(monitor_ns, inputs_serve(loop->inputs, scheduler));

        stops = channel_wait(&loop->channel, ZMQ_POLLIN, loop->signal_fd,
                             clock_earlier(due_ns, scheduler_deadline_ns(scheduler))) &&
                take_signal(loop, scheduler);

        const int64_t woken_ns = clock_now_ns();

        watch_wall_clock(scheduler, woken_ns);
        receive(&loop->channel, scheduler);

        const int64_t rest_ns = round_rest_ns(scheduler_settle(scheduler, clock_now_ns()));

        if (rest_ns > 0)
            clock_sleep_until(clock_now_ns() + rest_ns);
        scheduler_note_lag(scheduler, round_lag_ns(&last_round_ns, clock_now_ns() - woken_ns));
    }
}

static bool serve(struct loop *loop, const char *endpoint, struct scheduler_options options,
                  struct error *error)
{
    options.fabric = inputs_fabric(loop->inputs);
    options.key = loop->channel.keyring ? &loop->channel.keyring->own : NULL;
    options.send = send_message;
    options.context = &loop->channel;

    struct scheduler *scheduler =
        scheduler_create(&options, clock_now_ns(), clock_unix_ns(), error);

    if (!scheduler)
        return false;
    log_info(options.log, "listening at %s, with the policy %s in the mode %s", endpoint,
             options.engine.policy->name, mode_name(scheduler_mode(scheduler)));
    run(loop, scheduler);
    scheduler_destroy(scheduler);
    return true;
}

static bool start_threads(const struct daemon_options *daemon, struct loop *loop,
                          struct scheduler_options *options, struct error *error)
{
    const struct monitor_options monitor = {.address = daemon->http_address,
                                            .max_jobs = daemon->max_metrics_jobs,
                                            .token_path = daemon->metrics_token_path,
                                            .hides_jobs = daemon->keys_folder != NULL,
                                            .tells_users_apart = !daemon->is_insecure};

    if (daemon->http_address && !(loop->monitor = monitor_start(&monitor, options->log, error)))
        return false;
    if (daemon->record_path &&
        !(options->recorder =
              recorder_open(daemon->record_path, daemon->record_bytes, options->log, error)))
        return false;
    if (daemon->record_path && !(options->search_worker = search_worker_start(
                                     daemon->record_path, SEARCH_DEFAULT_LIMITS, error)))
        return false;
    options->attribution_worker = attribution_worker_start(error);
    return options->attribution_worker != NULL;
}

bool daemon_run(const struct daemon_options *options, struct inputs *inputs, int signal_fd,
                struct error *error)
{
    struct scheduler_options scheduler = options->scheduler;
    struct keyring keyring = {0};
    struct loop loop = {.channel = {.keyring = options->keys_folder ? &keyring : NULL,
                                    .tells_users_apart = !options->is_insecure},
                        .inputs = inputs,
                        .signal_fd = signal_fd};
    const bool has_served = (!options->keys_folder ||
                             keyring_open(&keyring, options->keys_folder, scheduler.log, error)) &&
                            start_threads(options, &loop, &scheduler, error) &&
                            channel_listen(&loop.channel, options->endpoint, error) &&
                            serve(&loop, options->endpoint, scheduler, error);

    channel_close(&loop.channel);
    monitor_stop(loop.monitor);
    attribution_worker_stop(scheduler.attribution_worker);
    search_worker_stop(scheduler.search_worker);
    keyring_close(&keyring);
    recorder_close(scheduler.recorder);
    return has_served;
}
