#include "scheduler/agent/listener.h"

#include "common/gate/doorbell.h"
#include "scheduler/agent/tenant.h"
#include "scheduler/control/socket_file.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Far above the GPUs of a host, and within the usual limit on descriptors. */
#define MOST_CALLERS 512

/* So that one tenant cannot take every place. */
#define MOST_CALLERS_OF_A_TENANT (MOST_CALLERS / 2)

/* What an epoll event stands for, where it is not the index of a caller. */
#define REFUSALS_REMEMBERED 64

enum {
    TOKEN_LISTENER = MOST_CALLERS,
    TOKEN_OTHER,
};

struct caller {
    int fd; /* -1 where the place is free */
    pid_t pid;
    char tenant[NAME_BYTES];
    struct process *process; /* once its page has come */
};

struct listener {
    const char *path;
    bool is_private;
    bool is_bound;
    struct host *host;
    struct log *log;
    int fd;
    int epoll_fd;
    struct caller callers[MOST_CALLERS];
    pid_t refused[REFUSALS_REMEMBERED];
    size_t refusal_count;
};

/* A process that is refused calls again twice a second, and one line for it is enough. */
static void log_refusal(struct listener *listener, pid_t pid, const char *reason)
{
    for (size_t i = 0; i < listener->refusal_count && i < REFUSALS_REMEMBERED; i++) {
        if (listener->refused[i] == pid)
            return;
    }
    listener->refused[listener->refusal_count++ % REFUSALS_REMEMBERED] = pid;
    log_warning(listener->log, "process %d runs uncoordinated: %s", pid, reason);
}

static bool watch(const struct listener *listener, int fd, uint32_t events, uint32_t token)
{
    struct epoll_event event = {events, {.u32 = token}};

    return epoll_ctl(listener->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool start_listening(struct listener *listener, struct error *error)
{
    const bool is_file = listener->path[0] != '@';
    struct sockaddr_un address;
    unsigned length;

    if (!doorbell_address(listener->path, &address, &length, error) ||
        !socket_file_make_way(listener->path, error))
        return false;
    listener->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    listener->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    listener->is_bound =
        listener->fd >= 0 && bind(listener->fd, (struct sockaddr *)&address, length) == 0;
    /* Edge-triggered, so that running out of descriptors does not turn into a busy loop. */
    if (listener->is_bound && (!is_file || chmod(listener->path, 0666) == 0) &&
        listen(listener->fd, SOMAXCONN) == 0 &&
        watch(listener, listener->fd, EPOLLIN | EPOLLET, TOKEN_LISTENER))
        return true;
    return error_set(error, "cannot listen at %s: %s", listener->path, strerror(errno));
}

struct listener *listener_create(const char *path, bool is_private, struct host *host,
                                 struct log *log, struct error *error)
{
    struct listener *listener = malloc(sizeof *listener);

    if (!listener) {
        (void)error_no_memory(error);
        return NULL;
    }
    *listener = (struct listener){
        .path = path, .is_private = is_private, .host = host, .log = log, .fd = -1, .epoll_fd = -1};
    for (int i = 0; i < MOST_CALLERS; i++)
        listener->callers[i].fd = -1;
    if (start_listening(listener, error))
        return listener;
    listener_destroy(listener, 0);
    return NULL;
}

static void hang_up(struct listener *listener, struct caller *caller, int64_t now_ns)
{
    const int fd = caller->fd;

    if (caller->process)
        host_detach(listener->host, caller->process, now_ns);
    *caller = (struct caller){.fd = -1};
    /* Closing alone would leave it watched while a forked child has a copy. */
    epoll_ctl(listener->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    close(fd);
}

void listener_destroy(struct listener *listener, int64_t now_ns)
{
    if (!listener)
        return;
    for (int i = 0; i < MOST_CALLERS; i++) {
        if (listener->callers[i].fd >= 0)
            hang_up(listener, &listener->callers[i], now_ns);
    }
    if (listener->is_bound && listener->path[0] != '@')
        unlink(listener->path);
    listener_disown(listener);
    free(listener);
}

void listener_disown(const struct listener *listener)
{
    for (int i = 0; i < MOST_CALLERS; i++) {
        if (listener->callers[i].fd >= 0)
            close(listener->callers[i].fd);
    }
    if (listener->fd >= 0)
        close(listener->fd);
    if (listener->epoll_fd >= 0)
        close(listener->epoll_fd);
}

int listener_fd(const struct listener *listener)
{
    return listener->epoll_fd;
}

bool listener_also_watch(struct listener *listener, int fd, struct error *error)
{
    return watch(listener, fd, EPOLLIN, TOKEN_OTHER) ||
           error_set(error, "cannot watch a descriptor: %s", strerror(errno));
}

/* A free place for this tenant, or -1. */
static int find_place(const struct listener *listener, const char *tenant)
{
    int place = -1;
    int taken = 0;

    for (int i = MOST_CALLERS - 1; i >= 0; i--) {
        if (listener->callers[i].fd < 0)
            place = i;
        else
            taken += strcmp(listener->callers[i].tenant, tenant) == 0;
    }
    return taken < MOST_CALLERS_OF_A_TENANT ? place : -1;
}

static bool admit(struct listener *listener, int fd)
{
    struct ucred credentials;
    socklen_t length = sizeof credentials;
    struct error error;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &length) != 0 ||
        (listener->is_private && credentials.uid != geteuid()))
        return false;

    struct caller caller = {.fd = fd, .pid = credentials.pid};

    if (!tenant_find(&tenant_usual_places, &credentials, caller.tenant, &error)) {
        log_refusal(listener, caller.pid, error.text);
        return false;
    }

    const int place = find_place(listener, caller.tenant);

    if (place < 0 || !watch(listener, fd, EPOLLIN, (uint32_t)place)) {
        log_refusal(listener, caller.pid, "too many are connected");
        return false;
    }
    listener->callers[place] = caller;
    return true;
}

static void accept_all(struct listener *listener)
{
    for (int fd; (fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        if (!admit(listener, fd))
            close(fd);
    }
}

static bool attach(struct listener *listener, struct caller *caller, int page_fd, int64_t now_ns)
{
    struct error error;

    caller->process = host_attach(listener->host, page_fd, caller->tenant, now_ns, &error);
    if (caller->process)
        log_info(listener->log, "process %d of job %s is here", caller->pid,
                 caller->process->key.job);
    else
        log_refusal(listener, caller->pid, error.text);
    return caller->process != NULL;
}

static void answer(struct listener *listener, struct caller *caller, int64_t now_ns)
{
    int page_fd;
    bool stays = doorbell_answer(caller->fd, &page_fd);

    if (caller->process)
        host_look(listener->host, caller->process, now_ns);
    else if (page_fd >= 0)
        stays = attach(listener, caller, page_fd, now_ns);
    if (page_fd >= 0)
        close(page_fd);
    if (!stays)
        hang_up(listener, caller, now_ns);
}

bool listener_serve(struct listener *listener, int64_t now_ns)
{
    struct epoll_event events[64];
    const int count = epoll_wait(listener->epoll_fd, events, COUNT_OF(events), 0);
    bool is_other_readable = false;

    for (int i = 0; i < count; i++) {
        const uint32_t token = events[i].data.u32;

        if (token == TOKEN_LISTENER)
            accept_all(listener);
        else if (token == TOKEN_OTHER)
            is_other_readable = true;
        else
            answer(listener, &listener->callers[token], now_ns);
    }
    return is_other_readable;
}
