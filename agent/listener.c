#include "agent/listener.h"

#include "agent/process_state.h"
#include "agent/tenant.h"
#include "common/base/fair_table.h"
#include "common/gate/doorbell.h"
#include "common/rpc/socket_file.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Far above the GPUs of a host, and within the usual limit on descriptors. */
#define MAX_CALLERS 512

/* So that a second tenant finds room without any process losing its place. */
#define MAX_CALLERS_OF_A_TENANT (MAX_CALLERS / 2)

#define REFUSALS_REMEMBERED 64

/* What an epoll event stands for, where it is not the index of a caller. */
enum {
    TOKEN_LISTENER = MAX_CALLERS,
    TOKEN_OTHER,
};

struct caller {
    int fd; /* -1 where the place is free */
    pid_t pid;
    char tenant[NAME_BYTES];
    struct page *page;
    struct process *process; /* once its page has come */
    struct fair_entry share;
};

struct listener {
    const char *path;
    bool is_private;
    bool is_bound;
    struct host *host;
    struct log *log;
    int fd;
    int epoll_fd;
    struct caller callers[MAX_CALLERS];
    struct fair_table shares;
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
        !socket_file_prepare(listener->path, error))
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
    struct listener *listener = error_allocate(sizeof *listener, error);

    if (!listener)
        return NULL;
    *listener = (struct listener){
        .path = path,
        .is_private = is_private,
        .host = host,
        .log = log,
        .fd = -1,
        .epoll_fd = -1,
        .shares = {.capacity = MAX_CALLERS, .tenant_capacity = MAX_CALLERS_OF_A_TENANT}};
    for (int i = 0; i < MAX_CALLERS; i++)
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
    if (caller->page)
        page_unmap(caller->page);
    fair_table_remove(&listener->shares, &caller->share);
    *caller = (struct caller){.fd = -1};
    /* Closing alone would leave it watched while a forked child has a copy. */
    epoll_ctl(listener->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    close(fd);
}

void listener_destroy(struct listener *listener, int64_t now_ns)
{
    if (!listener)
        return;
    for (int i = 0; i < MAX_CALLERS; i++) {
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
    for (int i = 0; i < MAX_CALLERS; i++) {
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

static bool make_room(struct listener *listener, const char *tenant, int64_t now_ns)
{
    struct caller *victim = fair_table_victim(&listener->shares, tenant, 1);

    if (victim) {
        log_refusal(listener, victim->pid, "its tenant has more than its share of this agent");
        hang_up(listener, victim, now_ns);
    }
    return fair_table_has_room(&listener->shares, tenant, 1);
}

/* There is room. */
static bool seat(struct listener *listener, const struct caller *newcomer)
{
    uint32_t place = 0;

    while (listener->callers[place].fd >= 0)
        place++;

    struct caller *caller = &listener->callers[place];

    *caller = *newcomer;
    if (fair_table_add(&listener->shares, caller->tenant, &caller->share, caller, 1) &&
        watch(listener, caller->fd, EPOLLIN, place))
        return true;
    fair_table_remove(&listener->shares, &caller->share);
    caller->fd = -1;
    return false;
}

static bool admit(struct listener *listener, int fd, int64_t now_ns)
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

    if (make_room(listener, caller.tenant, now_ns) && seat(listener, &caller))
        return true;
    log_refusal(listener, caller.pid, "too many of its tenant's are connected");
    return false;
}

static void accept_all(struct listener *listener, int64_t now_ns)
{
    for (int fd; (fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        if (!admit(listener, fd, now_ns))
            close(fd);
    }
}

static bool attach(struct listener *listener, struct caller *caller, int page_fd, int64_t now_ns)
{
    struct error error;

    caller->page = page_map(page_fd, &error);
    caller->process = host_attach(listener->host, caller->page, caller->tenant, now_ns, &error);
    if (!caller->process) {
        log_refusal(listener, caller->pid, error.text);
        return false;
    }
    caller->process->workers.pid = (uint32_t)caller->pid;
    caller->process->workers.is_stopped = process_state_is_stopped;
    log_info(listener->log, "process %d of job %s is here", caller->pid, caller->process->key.job);
    return true;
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
    if (caller->process)
        caller->process->has_ended = !stays;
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
            accept_all(listener, now_ns);
        else if (token == TOKEN_OTHER)
            is_other_readable = true;
        else if (listener->callers[token].fd >= 0)
            answer(listener, &listener->callers[token], now_ns);
    }
    return is_other_readable;
}
