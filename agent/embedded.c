/*
 * The agent as a thread of a training process (common/gate/embedded.h).
 *
 * It is never stopped: ending a ZeroMQ context can hang, and a job must exit promptly. Nothing of
 * ZeroMQ is touched in a forked child, where that would abort.
 */
#include "common/gate/embedded.h"

#include "agent/agent.h"
#include "common/base/atomic.h"
#include "common/gate/gate.h"
#include "common/rpc/key_lookup.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static struct {
    struct agent *agent; /* set once it runs */
    bool is_forked_child;
    char *socket_path;
    int flush_fd;
    sem_t flushed;
} embedded;

static void *serve(void *agent)
{
    pthread_setname_np(pthread_self(), "tactus-agent");
    for (;;) {
        eventfd_t requests;

        agent_run(agent);
        eventfd_read(embedded.flush_fd, &requests);
        agent_flush(agent);
        sem_post(&embedded.flushed);
    }
    return NULL;
}

/* A child that kept the socket open would stop another process from taking over as the agent. */
static void forget_in_child(void)
{
    if (!embedded.is_forked_child)
        agent_disown(embedded.agent);
    embedded.is_forked_child = true;
}

static bool launch(const char *scheduler, const char *host, struct error *error)
{
    const struct agent_options options = {.schedulers = scheduler,
                                          .keys = key_path_from_environment(),
                                          .socket_path = embedded.socket_path,
                                          .host = host,
                                          .sysfs_root = "/sys",
                                          .release_path = AGENT_RELEASE_PATH,
                                          .is_private = true,
                                          .wake_fd = embedded.flush_fd};
    struct agent *agent = agent_create(&options, error);
    pthread_t thread;

    if (!agent)
        return false;
    sem_init(&embedded.flushed, 0, 0);

    const int failure = pthread_create(&thread, NULL, serve, agent);

    if (failure) {
        agent_destroy(agent);
        return error_set(error, "cannot start the agent's thread: %s", strerror(failure));
    }
    pthread_detach(thread);
    store_release(&embedded.agent, agent);
    pthread_atfork(NULL, NULL, forget_in_child);
    return true;
}

static bool start(const char *socket_path, const char *scheduler, const char *host,
                  struct error *error)
{
    sigset_t all;
    sigset_t before;

    if (embedded.agent)
        return error_set(error, "this process, or its parent, has started an agent already");
    embedded.flush_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (embedded.flush_fd < 0)
        return error_set(error, "cannot start the agent: %s", strerror(errno));
    embedded.socket_path = strdup(socket_path);
    /* The thread inherits this mask, so the job's signals stay with the job. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    const bool runs =
        embedded.socket_path ? launch(scheduler, host, error) : error_no_memory(error);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!runs) {
        free(embedded.socket_path);
        close(embedded.flush_fd);
    }
    return runs;
}

static void flush(void)
{
    const struct timespec deadline = clock_timespec(clock_unix_ns() + GATE_LEASE_NS);

    if (!load_acquire(&embedded.agent) || embedded.is_forked_child)
        return;
    /* An earlier flush may have been answered after it gave up. */
    while (sem_trywait(&embedded.flushed) == 0)
        continue;
    eventfd_write(embedded.flush_fd, 1);
    sem_timedwait(&embedded.flushed, &deadline);
}

__attribute__((visibility("default"))) const struct embedded_agent tactus_embedded_agent_v1 = {
    .start = start,
    .flush = flush,
};
