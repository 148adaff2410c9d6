#include "common/rpc/local_users.h"

#include "common/base/array.h"
#include "common/rpc/socket_owner.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MONITOR_ENDPOINT "inproc://closings"

#define WAYS_OUT "start the scheduler with --keys, or with --insecure to trust every user"

struct descriptor {
    uint64_t closed_serial; /* the latest that had been given out when it last closed */
    uint64_t known_serial;  /* of the connection whose user is this: */
    uid_t uid;
};

struct local_users {
    void *socket;
    void *monitor;
    struct socket_owners owners;
    uint64_t serial;
    uint64_t uncertain_serial; /* up to this one, a disconnect may have been missed */
    struct descriptor *descriptors;
    size_t descriptor_capacity;
};

static bool watch(struct local_users *users, void *context, struct error *error)
{
    /* ZeroMQ's thread would block on a monitor that is full. */
    const int zero = 0;

    users->monitor = zmq_socket(context, ZMQ_PAIR);
    return (users->monitor && zmq_setsockopt(users->monitor, ZMQ_RCVHWM, &zero, sizeof zero) == 0 &&
            zmq_setsockopt(users->monitor, ZMQ_LINGER, &zero, sizeof zero) == 0 &&
            zmq_socket_monitor(users->socket, MONITOR_ENDPOINT, ZMQ_EVENT_DISCONNECTED) == 0 &&
            zmq_connect(users->monitor, MONITOR_ENDPOINT) == 0) ||
           error_set(error, "ZeroMQ cannot be watched: %s", zmq_strerror(errno));
}

struct local_users *local_users_start(void *context, void *socket, bool needs_tcp,
                                      struct error *error)
{
    struct local_users *users = error_allocate(sizeof *users, error);
    struct error cause;

    if (!users)
        return NULL;
    users->socket = socket;
    if (!socket_owners_open(&users->owners, needs_tcp, &cause) || !watch(users, context, &cause))
        error_format(error,
                     "cannot tell local users apart, as %s; listen at ipc://PATH, or " WAYS_OUT,
                     cause.text);
    else if (geteuid() == users->owners.unmapped_uid)
        error_format(error,
                     "cannot tell local users apart, as the scheduler and everyone outside its "
                     "user namespace appear as user %u; " WAYS_OUT,
                     (unsigned)geteuid());
    else
        return users;
    local_users_stop(users);
    return NULL;
}

void local_users_stop(struct local_users *users)
{
    if (!users)
        return;
    zmq_socket_monitor(users->socket, NULL, 0);
    if (users->monitor)
        zmq_close(users->monitor);
    socket_owners_close(&users->owners);
    free(users->descriptors);
    free(users);
}

/* NULL when memory runs out. Valid until the next call. */
static struct descriptor *find_descriptor(struct local_users *users, size_t fd)
{
    return ARRAY_RESERVE(users->descriptors, users->descriptor_capacity, fd + 1)
               ? &users->descriptors[fd]
               : NULL;
}

/* An event is two frames: its number and the descriptor, and then the endpoint. */
void local_users_poll_disconnects(struct local_users *users)
{
    uint32_t fd;
    char frame[sizeof(uint16_t) + sizeof fd];

    while (zmq_recv(users->monitor, frame, sizeof frame, ZMQ_DONTWAIT) >= 0) {
        memcpy(&fd, frame + sizeof(uint16_t), sizeof fd);
        zmq_recv(users->monitor, frame, sizeof frame, ZMQ_DONTWAIT);

        struct descriptor *descriptor = find_descriptor(users, fd);

        if (descriptor)
            descriptor->closed_serial = users->serial;
        else
            users->uncertain_serial = users->serial;
    }
}

/* Whoever had its descriptor before has closed by now, and so is noted under an earlier serial. */
uint64_t local_users_next_serial(struct local_users *users)
{
    local_users_poll_disconnects(users);
    return ++users->serial;
}

/* ZeroMQ reports a disconnect before it closes, so an unreported one came after our query. */
static bool learn_user(struct local_users *users, int fd, uint64_t serial, struct error *error)
{
    uid_t uid;

    if (!socket_owners_find(&users->owners, fd, &uid, error))
        return false;
    local_users_poll_disconnects(users);

    struct descriptor *descriptor = &users->descriptors[fd];

    if (serial <= descriptor->closed_serial || serial <= users->uncertain_serial)
        return error_set(error, "its connection has closed");
    descriptor->known_serial = serial;
    descriptor->uid = uid;
    return true;
}

static bool find_user(struct local_users *users, const zmq_msg_t *frame, uid_t *uid,
                      struct error *error)
{
    const char *user_id = zmq_msg_gets(frame, "User-Id");
    const uint64_t serial = user_id ? strtoull(user_id, NULL, 10) : 0;
    const int fd = zmq_msg_get(frame, ZMQ_SRCFD);

    if (serial == 0 || fd < 0)
        return error_set(error, "ZeroMQ does not name its connection");

    const struct descriptor *descriptor = find_descriptor(users, (size_t)fd);

    if (!descriptor)
        return error_no_memory(error);
    if (descriptor->known_serial != serial && !learn_user(users, fd, serial, error))
        return false;
    *uid = users->descriptors[fd].uid;
    return true;
}

bool local_users_identify(struct local_users *users, const zmq_msg_t *frame,
                          struct identity *identity, struct error *error)
{
    struct error cause;
    uid_t uid;

    if (!find_user(users, frame, &uid, &cause))
        return error_set(error, "cannot tell which user is calling, as %s; " WAYS_OUT, cause.text);
    *identity = socket_owner_is_trusted(uid) ? (struct identity){.role = ROLE_ANYONE}
                                             : identity_of_user(uid);
    return true;
}
