#include "testbed/standin/communicator.h"

#include "common/base/clock.h"
#include "testbed/training/rank.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/*
 * How long a proxy sleeps when nothing moved. A chunk takes several times this on the links that
 * the testbed can drive, so they stay full.
 */
#define PROXY_NAP_NS (100 * MICROSECOND_NS)

#define CONNECT_NAP_NS MILLISECOND_NS

struct communicator {
    struct member member;
    const struct training *training;
    pthread_t proxy;

    pthread_mutex_t mutex; /* guards the rest, and each collective's `next` and `is_done` */
    pthread_cond_t changed;
    struct queued_collective *running; /* the head of the queue */
    struct queued_collective *unseen;  /* the first in it that the proxy has not started */
    struct queued_collective *last;
    bool is_closing;
    bool has_failed;
    struct error failure;
};

static void finish_running(struct communicator *communicator, int64_t now_ns)
{
    struct queued_collective *collective = communicator->running;

    communicator->running = collective->next;
    collective->done_ns = now_ns;
    collective->is_done = true;
    pthread_cond_broadcast(&communicator->changed);
}

static void nap(const struct communicator *communicator, int64_t now_ns)
{
    clock_sleep_until(now_ns + PROXY_NAP_NS);
    rank_note_wakeup(communicator->training, now_ns + PROXY_NAP_NS);
}

/* One pass of the proxy's loop. The mutex is held before and after. */
static void advance(struct communicator *communicator)
{
    struct work *work = &communicator->running->work;
    bool moved = false;

    for (; communicator->unseen; communicator->unseen = communicator->unseen->next)
        work_start_proxy_ops(&communicator->unseen->work);
    pthread_mutex_unlock(&communicator->mutex);

    const bool is_sound = work_advance(work, &moved, &communicator->failure);
    const bool is_done = work_is_done(work);
    const int64_t now_ns = clock_now_ns();

    if (!moved && !is_done)
        nap(communicator, now_ns);
    pthread_mutex_lock(&communicator->mutex);
    if (!is_sound) {
        communicator->has_failed = true;
        pthread_cond_broadcast(&communicator->changed);
    } else if (is_done) {
        finish_running(communicator, now_ns);
    }
}

static void *run_proxy(void *argument)
{
    struct communicator *communicator = argument;

    pthread_mutex_lock(&communicator->mutex);
    while (!communicator->is_closing && !communicator->has_failed) {
        if (communicator->running)
            advance(communicator);
        else
            pthread_cond_wait(&communicator->changed, &communicator->mutex);
    }
    pthread_mutex_unlock(&communicator->mutex);
    return NULL;
}

static bool open_connectors(struct member *member, const struct communicator_plan *plan,
                            struct error *error)
{
    const struct connections *connections = plan->connections;
    const uint32_t rank = (uint32_t)plan->identity.rank;

    member->connectors = calloc(connections->count, sizeof *member->connectors);
    if (!member->connectors)
        return error_no_memory(error);
    for (const struct peer_connection *connection = connections->items;
         connection < connections->items + connections->count; connection++) {
        if (connection->group != plan->group || connection->set != plan->set ||
            (connection->from != rank && connection->to != rank))
            continue;

        struct connector *connector = &member->connectors[member->connector_count++];

        *connector =
            (struct connector){&member->session, connection, .is_send = connection->from == rank};
        if (!connector_open(connector, connections->chunk_bytes, error))
            return false;
    }
    return true;
}

static bool connect_connectors(struct member *member, struct error *error)
{
    for (;;) {
        size_t connected = 0;

        for (size_t i = 0; i < member->connector_count; i++) {
            if (!connector_connect(&member->connectors[i], error))
                return false;
            connected += connector_is_connected(&member->connectors[i]);
        }
        if (connected == member->connector_count)
            return true;
        clock_sleep_until(clock_now_ns() + CONNECT_NAP_NS);
    }
}

static bool set_up(struct communicator *communicator, const struct communicator_plan *plan,
                   struct error *error)
{
    struct member *member = &communicator->member;

    *communicator = (struct communicator){
        .member = {.size = (uint32_t)plan->identity.ranks, .channels = plan->channels},
        .training = plan->training,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    if (!session_open(&member->session, plan->plugins, &plan->identity, error) ||
        !open_connectors(member, plan, error) || !connect_connectors(member, error))
        return false;

    const int failure = pthread_create(&communicator->proxy, NULL, run_proxy, communicator);

    return failure == 0 || error_set(error, "cannot start a thread: %s", strerror(failure));
}

struct communicator *communicator_join(const struct communicator_plan *plan, struct error *error)
{
    struct communicator *communicator = malloc(sizeof *communicator);

    if (communicator ? set_up(communicator, plan, error) : error_no_memory(error))
        return communicator;
    free(communicator);
    return NULL;
}

void communicator_leave(struct communicator *communicator)
{
    struct member *member = &communicator->member;

    pthread_mutex_lock(&communicator->mutex);
    communicator->is_closing = true;
    pthread_cond_broadcast(&communicator->changed);
    pthread_mutex_unlock(&communicator->mutex);
    pthread_join(communicator->proxy, NULL);
    for (size_t i = 0; i < member->connector_count; i++)
        connector_close(&member->connectors[i]);
    session_close(&member->session);
    free(member->connectors);
    free(communicator);
}

bool communicator_enqueue(struct communicator *communicator, struct queued_collective *collective,
                          enum collective_kind kind, uint64_t bytes, struct error *error)
{
    *collective = (struct queued_collective){0};
    if (!work_plan(&collective->work, &communicator->member, kind, bytes))
        return error_no_memory(error);
    work_start_events(&collective->work, &communicator->member);

    pthread_mutex_lock(&communicator->mutex);
    if (communicator->running)
        communicator->last->next = collective;
    else
        communicator->running = collective;
    if (!communicator->unseen)
        communicator->unseen = collective;
    communicator->last = collective;
    pthread_mutex_unlock(&communicator->mutex);
    pthread_cond_broadcast(&communicator->changed);

    work_stop_events(&collective->work, &communicator->member);
    return true;
}

bool communicator_wait(struct communicator *communicator, struct queued_collective *collective,
                       struct error *error)
{
    pthread_mutex_lock(&communicator->mutex);
    while (!collective->is_done && !communicator->has_failed)
        pthread_cond_wait(&communicator->changed, &communicator->mutex);

    const bool is_done = collective->is_done;

    pthread_mutex_unlock(&communicator->mutex);
    if (is_done)
        work_clear(&collective->work);
    else
        *error = communicator->failure;
    return is_done;
}
