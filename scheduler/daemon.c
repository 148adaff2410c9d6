#include "scheduler/daemon.h"

#include "common/base/clock.h"
#include "common/rpc/keyring.h"
#include "engine/policy/policy.h"
#include "scheduler/metrics/monitor.h"
#include "scheduler/recording/attribution_worker.h"
#include "scheduler/recording/recorder.h"
#include "scheduler/round.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

/* If reading two clocks took longer, the process was interrupted, and they cannot be compared. */
#define MAX_CLOCK_READING_NS (10 * MILLISECOND_NS)

static int64_t time_of_day_ns(void)
{
    struct timespec day;

    clock_gettime(CLOCK_REALTIME, &day);
    return day.tv_sec * SECOND_NS + day.tv_nsec;
}

static void watch_wall_clock(struct cluster *cluster, int64_t now_ns)
{
    const int64_t unix_ns = time_of_day_ns();

    if (clock_now_ns() - now_ns < MAX_CLOCK_READING_NS)
        scheduler_note_time_of_day(cluster, unix_ns, now_ns);
}

static bool send_message(void *channel, const struct peer *peer, const struct message *message)
{
    return channel_send(channel, peer, message);
}

static void receive(struct channel *channel, struct cluster *cluster)
{
    for (int i = 0; i < ROUND_MAX_MESSAGES; i++) {
        struct peer peer;
        struct message message;
        struct error fault;
        const enum channel_result receipt = channel_receive(channel, &peer, &message, &fault);

        if (receipt == CHANNEL_EMPTY)
            return;
        if (receipt == CHANNEL_MESSAGE)
            scheduler_take(cluster, &peer, &message, clock_now_ns());
        else if (receipt != CHANNEL_UNIDENTIFIED)
            scheduler_count_malformed(cluster, &fault);
        /* A peer of another version cannot read this, but will then say which are at odds. */
        if (receipt == CHANNEL_OTHER_VERSION || receipt == CHANNEL_UNIDENTIFIED)
            channel_send(channel, &peer,
                         &(struct message){MESSAGE_REPLY, .as.reply = {true, fault.text}});
    }
}

/* Returns whether to stop. */
static bool take_signal(int signal_fd, struct keyring *keyring, struct inputs *inputs,
                        struct cluster *cluster)
{
    struct signalfd_siginfo taken;

    if (read(signal_fd, &taken, sizeof taken) != sizeof taken || taken.ssi_signo != SIGHUP)
        return true;
    if (keyring)
        keyring_reload(keyring);
    inputs_reload(inputs, cluster);
    return false;
}

static void run(struct channel *channel, struct cluster *cluster, struct inputs *inputs,
                int signal_fd)
{
    int64_t last_round_ns = 0;

    for (bool stops = false; !stops;) {
        const int64_t inputs_ns = inputs_serve(inputs, cluster);

        stops = channel_wait(channel, ZMQ_POLLIN, signal_fd,
                             clock_earlier(inputs_ns, scheduler_deadline_ns(cluster))) &&
                take_signal(signal_fd, channel->keyring, inputs, cluster);

        const int64_t woken_ns = clock_now_ns();

        watch_wall_clock(cluster, woken_ns);
        receive(channel, cluster);

        const int64_t rest_ns = round_rest_ns(scheduler_settle(cluster, clock_now_ns()));

        if (rest_ns > 0)
            clock_sleep_until(clock_now_ns() + rest_ns);
        scheduler_note_lag(cluster, round_lag_ns(&last_round_ns, clock_now_ns() - woken_ns));
    }
}

static bool serve(struct channel *channel, const char *endpoint, struct scheduler_options options,
                  struct inputs *inputs, int signal_fd, struct error *error)
{
    options.fabric = inputs_fabric(inputs);
    options.key = channel->keyring ? &channel->keyring->own : NULL;
    options.send = send_message;
    options.context = channel;

    struct cluster *cluster = scheduler_create(&options, clock_now_ns(), time_of_day_ns(), error);

    if (!cluster)
        return false;
    log_info(options.log, "listening at %s, with the policy %s in the mode %s", endpoint,
             options.engine.policy->name, mode_name(scheduler_mode(cluster)));
    run(channel, cluster, inputs, signal_fd);
    scheduler_destroy(cluster);
    return true;
}

static bool start_threads(const struct daemon_options *daemon, struct scheduler_options *options,
                          struct error *error)
{
    const struct monitor_options monitor = {.address = daemon->http_address,
                                            .max_jobs = daemon->max_metrics_jobs,
                                            .token_path = daemon->metrics_token_path,
                                            .hides_jobs = daemon->keys_folder != NULL,
                                            .tells_users_apart = !daemon->is_insecure};

    if (daemon->http_address && !(options->monitor = monitor_start(&monitor, options->log, error)))
        return false;
    if (daemon->record_path &&
        !(options->recorder =
              recorder_open(daemon->record_path, daemon->record_bytes, options->log, error)))
        return false;
    options->attribution_worker = attribution_worker_start(error);
    return options->attribution_worker != NULL;
}

bool daemon_run(const struct daemon_options *options, struct inputs *inputs, int signal_fd,
                struct error *error)
{
    struct scheduler_options scheduler = options->scheduler;
    struct keyring keyring = {0};
    struct channel channel = {.keyring = options->keys_folder ? &keyring : NULL,
                              .tells_users_apart = !options->is_insecure};
    const bool has_served = (!options->keys_folder ||
                             keyring_open(&keyring, options->keys_folder, scheduler.log, error)) &&
                            start_threads(options, &scheduler, error) &&
                            channel_listen(&channel, options->endpoint, error) &&
                            serve(&channel, options->endpoint, scheduler, inputs, signal_fd, error);

    channel_close(&channel);
    monitor_stop(scheduler.monitor);
    attribution_worker_stop(scheduler.attribution_worker);
    keyring_close(&keyring);
    recorder_close(scheduler.recorder);
    return has_served;
}
