#include "testbed/emulator/idle.h"

#include "common/base/atomic.h"
#include "common/base/clock.h"
#include "testbed/emulator/process.h"

#include <errno.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A sleep is at most this part of the time that has passed idly, and so adds no more to a wait. */
#define BACKOFF_DIVISOR 16
#define MAX_BACKOFF_NS (500 * MICROSECOND_NS)

/* A connecting thread sleeps after this many calls that find nothing, and longer each time. */
#define SPINS_BEFORE_SLEEP 32
#define CONNECTING_SLEEP_NS (200 * MICROSECOND_NS)
#define MAX_CONNECTING_SLEEP_NS (2 * MILLISECOND_NS)

struct sleeper {
    LIST_ENTRY(sleeper) link;
    pthread_cond_t woken;
    idle_condition *is_ready;
    const void *argument;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, sleeper) sleepers;
static int64_t progress_ns;
static _Thread_local bool has_yielded;

static void wake_the_ready(void)
{
    struct sleeper *sleeper;

    pthread_mutex_lock(&lock);
    LIST_FOREACH(sleeper, &sleepers, link) {
        if (sleeper->is_ready(sleeper->argument))
            pthread_cond_signal(&sleeper->woken);
    }
    pthread_mutex_unlock(&lock);
}

void idle_note_progress(void)
{
    store_relaxed(&progress_ns, clock_now_ns());
    wake_the_ready();
}

static struct timespec next_poll(void)
{
    const int64_t now_ns = clock_now_ns();
    const int64_t backoff_ns = (now_ns - load_relaxed(&progress_ns)) / BACKOFF_DIVISOR;

    return clock_timespec(now_ns +
                          clock_later(settings.poll_ns, clock_earlier(backoff_ns, MAX_BACKOFF_NS)));
}

void idle_sleep(idle_condition *is_ready, const void *argument)
{
    if (settings.poll_ns == 0) {
        syscall(SYS_sched_yield);
        return;
    }

    struct sleeper sleeper = {
        .woken = PTHREAD_COND_INITIALIZER, .is_ready = is_ready, .argument = argument};
    const struct timespec deadline = next_poll();

    pthread_mutex_lock(&lock);
    if (!is_ready(argument)) {
        LIST_INSERT_HEAD(&sleepers, &sleeper, link);
        pthread_cond_clockwait(&sleeper.woken, &lock, CLOCK_MONOTONIC, &deadline);
        LIST_REMOVE(&sleeper, link);
    }
    pthread_mutex_unlock(&lock);
}

static bool has_progressed_since(const void *seen_ns)
{
    return load_relaxed(&progress_ns) != *(const int64_t *)seen_ns;
}

/* NCCL's proxy thread calls this after each pass in which nothing moved. */
static int yield(void)
{
    static _Thread_local int64_t seen_ns;

    has_yielded = true;
    if (settings.poll_ns > 0)
        wake_the_ready();
    idle_sleep(has_progressed_since, &seen_ns);
    seen_ns = load_relaxed(&progress_ns);
    return 0;
}

/* While NCCL makes connections, it spins on recv() and accept(), and never yields. */
static ssize_t slow_spinning(ssize_t result)
{
    static _Thread_local unsigned spins;

    if (result >= 0 || errno != EAGAIN || has_yielded || settings.poll_ns == 0) {
        spins = 0;
    } else if (++spins % SPINS_BEFORE_SLEEP == 0) {
        const int64_t sleep_ns = clock_earlier(spins / SPINS_BEFORE_SLEEP * CONNECTING_SLEEP_NS,
                                               MAX_CONNECTING_SLEEP_NS);

        clock_sleep_until(clock_now_ns() + clock_later(sleep_ns, settings.poll_ns));
    }
    return result;
}

static ssize_t receive(int socket, void *data, size_t bytes, int flags)
{
    return slow_spinning(recvfrom(socket, data, bytes, flags, NULL, NULL));
}

static int take_connection(int listener, struct sockaddr *address, socklen_t *length)
{
    return (int)slow_spinning(accept4(listener, address, length, 0));
}

EXPORT(sched_yield, yield);
EXPORT(recv, receive);
EXPORT(accept, take_connection);
