#include "scheduler/metrics/monitor.h"

#include "common/base/units.h"
#include "common/rpc/socket_owner.h"
#include "scheduler/metrics/metrics.h"
#include "scheduler/metrics/token.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* The scheduler looks in every 50 ms. One that has not for this long is stuck. */
#define PATIENCE_NS (2 * SECOND_NS)

/* Clients that ask within this time share one answer, and cost the scheduler nothing. */
#define FRESH_NS SECOND_NS

#define MAX_CONNECTIONS 256U
#define IDLE_CONNECTION_S 10U

enum audience {
    AUDIENCE_PUBLIC, /* is told of no job or tenant */
    AUDIENCE_TRUSTED,
    AUDIENCES,
};

struct monitor {
    struct MHD_Daemon *server;
    size_t max_jobs;
    bool hides_jobs;
    bool tells_users_apart;
    bool has_token;
    struct token token;
    _Atomic int64_t looked_ns;

    /* While a status is wanted, only the scheduler's thread touches `given`. */
    atomic_bool is_wanted;
    msgpack_sbuffer given;
    pthread_mutex_t lock; /* for the condition alone */
    pthread_cond_t has_given;

    /* The serving thread's. */
    struct socket_owners owners;
    struct MHD_Response *metrics[AUDIENCES]; /* or NULL */
    int64_t metrics_ns;
};

struct address {
    char host[NI_MAXHOST];
    const char *port;
};

static bool parse_address(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    const bool is_bracketed = colon && text[0] == '[' && colon[-1] == ']';
    const ptrdiff_t length = colon ? colon - text - (is_bracketed ? 2 : 0) : 0;
    uint64_t port;

    if (length == 0 || length >= NI_MAXHOST || strchr(text, '/'))
        return error_set(error, "\"%s\" is not HOST:PORT, such as 127.0.0.1:7401", text);
    snprintf(address->host, sizeof address->host, "%.*s", (int)length, text + is_bracketed);
    /* As in an endpoint. getaddrinfo() would take it for loopback. */
    if (strcmp(address->host, "*") == 0)
        snprintf(address->host, sizeof address->host, "0.0.0.0");
    address->port = colon + 1;
    return units_parse_count(address->port, 0, UINT16_MAX, &port, error) ||
           error_wrap(error, "its port: ");
}

bool monitor_check_address(const char *address, struct error *error)
{
    return parse_address(address, &(struct address){0}, error);
}

/* Leaves the reason for a failure in errno. */
static int listen_at(const struct addrinfo *place)
{
    const int fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;

    const int reason = errno;

    close(fd);
    errno = reason;
    return -1;
}

static int open_listener(const char *text, struct log *log, struct error *error)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct sockaddr_storage bound;
    struct address address;
    struct addrinfo *places;
    char port[NI_MAXSERV];
    int fd = -1;

    if (!parse_address(text, &address, error))
        return -1;

    const int failure = getaddrinfo(address.host, address.port, &hints, &places);

    for (const struct addrinfo *place = failure ? NULL : places; place && fd < 0;
         place = place->ai_next)
        fd = listen_at(place);
    if (fd < 0)
        error_format(error, "cannot serve HTTP at %s: %s", text,
                     failure ? gai_strerror(failure) : strerror(errno));
    if (!failure)
        freeaddrinfo(places);
    if (fd >= 0 && getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) == 0 &&
        getnameinfo((struct sockaddr *)&bound, sizeof bound, NULL, 0, port, sizeof port,
                    NI_NUMERICSERV) == 0)
        log_info(log, "serving http://%.*s%s/metrics", (int)(address.port - text), text, port);
    return fd;
}

bool monitor_look_in(struct monitor *monitor)
{
    atomic_store_explicit(&monitor->looked_ns, clock_now_ns(), memory_order_relaxed);
    return atomic_load(&monitor->is_wanted);
}

void monitor_give(struct monitor *monitor, const struct message *message)
{
    if (!message_encode(message, &monitor->given))
        msgpack_sbuffer_clear(&monitor->given);
    pthread_mutex_lock(&monitor->lock);
    atomic_store(&monitor->is_wanted, false);
    pthread_cond_signal(&monitor->has_given);
    pthread_mutex_unlock(&monitor->lock);
}

static int64_t stuck_ns(struct monitor *monitor)
{
    return atomic_load_explicit(&monitor->looked_ns, memory_order_relaxed) + PATIENCE_NS;
}

static bool await_status(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    atomic_store(&monitor->is_wanted, true);
    for (int64_t until_ns;
         atomic_load(&monitor->is_wanted) && (until_ns = stuck_ns(monitor)) > clock_now_ns();)
        pthread_cond_clockwait(&monitor->has_given, &monitor->lock, CLOCK_MONOTONIC,
                               &(struct timespec){until_ns / SECOND_NS, until_ns % SECOND_NS});

    const bool is_given = !atomic_load(&monitor->is_wanted);

    pthread_mutex_unlock(&monitor->lock);
    return is_given;
}

static struct MHD_Response *render(const struct monitor *monitor, const struct status *status,
                                   enum audience audience)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&text, &bytes);
    struct MHD_Response *response = NULL;

    if (!stream)
        return NULL;
    if (audience == AUDIENCE_TRUSTED)
        metrics_write(status, monitor->max_jobs, stream);
    else
        metrics_write_public(status, stream);

    const bool is_whole = !ferror(stream);

    if (fclose(stream) == 0 && is_whole)
        response = MHD_create_response_from_buffer(bytes, text, MHD_RESPMEM_MUST_COPY);
    free(text);
    if (response)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                "text/plain; version=0.0.4; charset=utf-8");
    return response;
}

static void drop_metrics(struct monitor *monitor)
{
    for (enum audience audience = 0; audience < AUDIENCES; audience++) {
        if (monitor->metrics[audience])
            MHD_destroy_response(monitor->metrics[audience]);
        monitor->metrics[audience] = NULL;
    }
}

static void renew_metrics(struct monitor *monitor)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct message message;
    struct error ignored;

    drop_metrics(monitor);
    if (zone && await_status(monitor) &&
        message_decode(monitor->given.data, monitor->given.size, zone, &message, &ignored) ==
            CODEC_DECODED &&
        message.type == MESSAGE_STATUS) {
        for (enum audience audience = 0; audience < AUDIENCES; audience++)
            monitor->metrics[audience] = render(monitor, &message.as.status, audience);
    }
    monitor->metrics_ns = clock_now_ns();
    msgpack_zone_free(zone);
}

static enum MHD_Result say(struct MHD_Connection *connection, unsigned code, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    if (code == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");

    const enum MHD_Result result = MHD_queue_response(connection, code, response);

    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result say_stuck(struct MHD_Connection *connection)
{
    return say(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "the scheduler is not making decisions\n");
}

static bool is_from_trusted_user(struct monitor *monitor, struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    struct error ignored;
    uid_t uid;

    return info && socket_owners_find(&monitor->owners, info->connect_fd, &uid, &ignored) &&
           socket_owner_is_trusted(uid);
}

/* A wrong token fails the scrape. Fewer series would only silence the alerts on jobs. */
static enum MHD_Result answer_metrics(struct monitor *monitor, struct MHD_Connection *connection)
{
    const char *authorization =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
    const bool is_trusted =
        monitor->hides_jobs
            ? authorization && monitor->has_token && token_matches(&monitor->token, authorization)
            : !monitor->tells_users_apart || is_from_trusted_user(monitor, connection);

    if (authorization && !is_trusted)
        return say(connection, MHD_HTTP_UNAUTHORIZED,
                   "send the content of the scheduler's --metrics-token file as a bearer token\n");
    if (clock_now_ns() - monitor->metrics_ns >= FRESH_NS)
        renew_metrics(monitor);

    struct MHD_Response *metrics =
        monitor->metrics[is_trusted ? AUDIENCE_TRUSTED : AUDIENCE_PUBLIC];

    return metrics ? MHD_queue_response(connection, MHD_HTTP_OK, metrics) : say_stuck(connection);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_bytes, void **state)
{
    struct monitor *monitor = context;

    (void)version, (void)upload, (void)upload_bytes, (void)state;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return say(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "nothing can be changed from here\n");
    if (strcmp(path, "/healthz") == 0)
        return clock_now_ns() < stuck_ns(monitor) ? say(connection, MHD_HTTP_OK, "ok\n")
                                                  : say_stuck(connection);
    if (strcmp(path, "/metrics") != 0)
        return say(connection, MHD_HTTP_NOT_FOUND, "there are only /metrics and /healthz\n");
    return answer_metrics(monitor, connection);
}

static bool serve(struct monitor *monitor, const char *address, struct log *log,
                  struct error *error)
{
    const int fd = open_listener(address, log, error);

    if (fd < 0)
        return false;
    if (monitor->tells_users_apart && !monitor->hides_jobs &&
        !socket_owners_open(&monitor->owners, true, error)) {
        log_warning(log, "%s", error->text);
        monitor->hides_jobs = true;
    }
    if (!monitor->has_token && (monitor->hides_jobs || monitor->tells_users_apart))
        log_info(log, "/metrics names %s; give --metrics-token FILE to let Prometheus see them",
                 monitor->hides_jobs ? "no job" : "jobs only to this user and root, on this host");
    monitor->server =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, monitor,
                         MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_CONNECTION_S, MHD_OPTION_END);
    return monitor->server || error_set(error, "cannot serve HTTP at %s", address);
}

struct monitor *monitor_start(const struct monitor_options *options, struct log *log,
                              struct error *error)
{
    struct monitor *monitor = error_allocate(sizeof *monitor, error);

    if (!monitor)
        return NULL;
    *monitor = (struct monitor){.max_jobs = options->max_jobs,
                                .hides_jobs = options->hides_jobs || options->token_path,
                                .tells_users_apart = options->tells_users_apart,
                                .owners.table_fd = -1,
                                .has_token = options->token_path != NULL,
                                .looked_ns = clock_now_ns(),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_given = PTHREAD_COND_INITIALIZER,
                                .metrics_ns = -FRESH_NS};
    if ((!monitor->has_token || token_read(&monitor->token, options->token_path, error)) &&
        serve(monitor, options->address, log, error))
        return monitor;
    monitor_stop(monitor);
    return NULL;
}

void monitor_stop(struct monitor *monitor)
{
    if (!monitor)
        return;
    if (monitor->server)
        MHD_stop_daemon(monitor->server);
    drop_metrics(monitor);
    socket_owners_close(&monitor->owners);
    msgpack_sbuffer_destroy(&monitor->given);
    free(monitor);
}
