/*
 * Times a transport of the built plugin, through the table that NCCL calls.
 *
 *     transport_bench PLUGIN tcp      beside a plain non-blocking socket pair
 *     transport_bench PLUGIN verbs    alone: a line of bytes and MB/s for each size
 *
 * Both contestants run under the same loops, between the same buffers, and poll as NCCL does.
 */
#include "common/base/array.h"
#include "common/base/clock.h"
#include "tests/bench/plugin/harness.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_BYTES ((size_t)4 << 20)

/* The contestants take turns in short rounds, so that a drifting machine slows both alike. */
#define ROUNDS 41
#define ROUND_NS (8 * MILLISECOND_NS)
#define EMULATED_ROUND_NS SECOND_NS

/* Of 41 sorted samples, these two enclose the true median with 97% confidence. */
#define LOW_RANK 13
#define HIGH_RANK 27

static const size_t sizes[] = {8, 64, 512, 4 << 10, 16 << 10, 64 << 10, 512 << 10, MAX_BYTES};

/* One end of a one-way connection, with as many messages in flight as NCCL keeps. */
struct end {
    _Alignas(128) void (*advance)(struct end *end, uint64_t limit);
    bool is_sender;
    char *buffer;
    size_t bytes; /* of each message */
    uint64_t done;

    int fd;
    size_t moved_bytes;

    void *connection;
    void *memory;
    uint64_t posted;
    void *requests[NCCL_STEPS];
};

struct pair {
    struct end sender;
    struct end receiver;
};

struct round {
    struct pair out;
    struct pair back; /* carries the replies of an echo */
    bool is_echo;
    uint64_t messages;
};

static struct session session;
static char *buffers[2];

/* No framing: both ends know the size. */
static void advance_plain(struct end *end, uint64_t limit)
{
    if (end->done == limit)
        return;

    char *data = end->buffer + end->done % NCCL_STEPS * end->bytes + end->moved_bytes;
    const size_t left = end->bytes - end->moved_bytes;
    const ssize_t moved =
        end->is_sender ? send(end->fd, data, left, MSG_NOSIGNAL) : recv(end->fd, data, left, 0);

    require(moved > 0 || errno == EAGAIN, "use the socket pair");
    if (moved > 0 && (end->moved_bytes += (size_t)moved) == end->bytes) {
        end->moved_bytes = 0;
        end->done++;
    }
}

static void advance_plugin(struct end *end, uint64_t limit)
{
    enum nccl_result result = NCCL_SUCCESS;
    int tag = 0;
    int done = 0;
    int bytes;

    if (end->posted < limit && end->posted < end->done + NCCL_STEPS) {
        void *data = end->buffer + end->posted % NCCL_STEPS * end->bytes;
        void **request = &end->requests[end->posted % NCCL_STEPS];

        *request = NULL;
        result = end->is_sender ? session.net->io.isend(end->connection, data, end->bytes, tag,
                                                        end->memory, NULL, request)
                                : session.net->io.irecv(end->connection, 1, &data, &end->bytes,
                                                        &tag, &end->memory, NULL, request);
        require(result == NCCL_SUCCESS, "post a request");
        if (*request) {
            end->posted++;
            return;
        }
    }
    if (end->done < end->posted)
        result = session.net->io.test(end->requests[end->done % NCCL_STEPS], &done, &bytes);
    require(result == NCCL_SUCCESS && (!done || (size_t)bytes == end->bytes), "finish a request");
    end->done += (uint64_t)done;
}

static struct pair make_pair(void (*advance)(struct end *, uint64_t), bool is_back)
{
    return (struct pair){
        .sender = {.advance = advance, .is_sender = true, .buffer = buffers[is_back]},
        .receiver = {.advance = advance, .buffer = buffers[!is_back]},
    };
}

static struct pair open_plain(bool is_back)
{
    struct pair pair = make_pair(advance_plain, is_back);
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *any = (struct sockaddr *)&address;
    socklen_t bytes = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);

    require(bind(listener, any, bytes) == 0 && listen(listener, 1) == 0 &&
                getsockname(listener, any, &bytes) == 0,
            "listen on loopback");
    pair.sender.fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    setsockopt(pair.sender.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    require(connect(pair.sender.fd, any, bytes) == 0 || errno == EINPROGRESS, "connect");
    pair.receiver.fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    close(listener);
    return pair;
}

static void register_buffer(struct end *end)
{
    require(!session.net->io.register_memory(end->connection, end->buffer, NCCL_STEPS * MAX_BYTES,
                                             NCCL_POINTER_HOST, &end->memory),
            "register memory");
}

static struct pair open_plugin(bool is_back)
{
    struct pair pair = make_pair(advance_plugin, is_back);

    harness_connect(&session, &pair.sender.connection, &pair.receiver.connection);
    register_buffer(&pair.sender);
    register_buffer(&pair.receiver);
    return pair;
}

static void close_pair(struct pair *pair)
{
    if (pair->sender.connection) {
        session.net->io.deregister_memory(pair->sender.connection, pair->sender.memory);
        session.net->io.deregister_memory(pair->receiver.connection, pair->receiver.memory);
        session.net->io.close_send(pair->sender.connection);
        session.net->io.close_receive(pair->receiver.connection);
    } else {
        close(pair->sender.fd);
        close(pair->receiver.fd);
    }
}

static void finish(struct end *end, uint64_t messages)
{
    while (end->done < messages)
        end->advance(end, messages);
}

static void *run_far_side(void *argument)
{
    struct round *round = argument;

    for (uint64_t i = 1; round->is_echo && i <= round->messages; i++) {
        finish(&round->out.receiver, i);
        finish(&round->back.sender, i);
    }
    finish(&round->out.receiver, round->messages);
    return NULL;
}

static void run_on_two_threads(struct round *round)
{
    pthread_t far_side;

    require(pthread_create(&far_side, NULL, run_far_side, round) == 0, "start a thread");
    for (uint64_t i = 1; round->is_echo && i <= round->messages; i++) {
        finish(&round->out.sender, i);
        finish(&round->back.receiver, i);
    }
    finish(&round->out.sender, round->messages);
    pthread_join(far_side, NULL);
}

/* For Soft-RoCE, which does the card's work on the caller's processor. */
static void run_on_one_thread(struct round *round)
{
    struct pair *pair = &round->out;

    while (pair->sender.done < round->messages || pair->receiver.done < round->messages) {
        pair->receiver.advance(&pair->receiver, round->messages);
        pair->sender.advance(&pair->sender, round->messages);
    }
}

/* Returns the nanoseconds that each message took. */
static double time_round(struct round *round, size_t bytes, void (*run)(struct round *))
{
    struct end *ends[] = {&round->out.sender, &round->out.receiver, &round->back.sender,
                          &round->back.receiver};

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        ends[i]->bytes = bytes;
        ends[i]->done = ends[i]->posted = 0;
    }

    const int64_t start_ns = clock_now_ns();

    run(round);
    return (double)(clock_now_ns() - start_ns) / (double)round->messages;
}

/* Warms the connection up on the way. */
static void fit_round(struct round *round, size_t bytes, void (*run)(struct round *), int64_t ns)
{
    round->messages = NCCL_STEPS;
    while (time_round(round, bytes, run) * (double)round->messages < (double)ns)
        round->messages *= 2;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double values[ROUNDS])
{
    qsort(values, ROUNDS, sizeof *values, compare);
    return values[ROUNDS / 2];
}

/* Every round has new connections, since each settles into a speed of its own. */
static double time_fresh(struct pair (*open)(bool), bool is_echo, size_t bytes, uint64_t *messages)
{
    struct round round = {open(false), open(true), is_echo, *messages};

    if (*messages == 0)
        fit_round(&round, bytes, run_on_two_threads, ROUND_NS);
    else
        time_round(&round, bytes, run_on_two_threads);
    *messages = round.messages;

    const double ns = time_round(&round, bytes, run_on_two_threads);

    close_pair(&round.out);
    close_pair(&round.back);
    return ns;
}

static bool race(bool is_echo, size_t bytes)
{
    double plain_ns[ROUNDS];
    double plugin_ns[ROUNDS];
    double ratios[ROUNDS];
    uint64_t messages = 0;

    for (int i = 0; i < ROUNDS; i++) {
        if (i % 2 == 0)
            plain_ns[i] = time_fresh(open_plain, is_echo, bytes, &messages);
        plugin_ns[i] = time_fresh(open_plugin, is_echo, bytes, &messages);
        if (i % 2 == 1)
            plain_ns[i] = time_fresh(open_plain, is_echo, bytes, &messages);
        ratios[i] = plain_ns[i] / plugin_ns[i];
    }

    const double ratio = median(ratios);
    const double plain = is_echo ? median(plain_ns) / 1e3 : (double)bytes * 1e3 / median(plain_ns);
    const double ours = is_echo ? median(plugin_ns) / 1e3 : (double)bytes * 1e3 / median(plugin_ns);
    const bool is_slower = ratios[HIGH_RANK] < 1;
    const char *outcome = ratios[LOW_RANK] > 1 ? "faster" : "a tie";

    printf("%8zu %10.2f %10.2f %7.2f  %.2f-%.2f  %s\n", bytes, plain, ours, ratio, ratios[LOW_RANK],
           ratios[HIGH_RANK], is_slower ? "SLOWER" : outcome);
    fflush(stdout);
    return !is_slower;
}

static bool race_all(bool is_echo)
{
    bool is_never_slower = true;

    printf("\n%s\n%8s %10s %10s %7s  97%% range\n",
           is_echo ? "Round trip, us (for information)" : "Stream, MB/s (target: never slower)",
           "bytes", "plain", "tcp", "ratio");
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        is_never_slower &= race(is_echo, sizes[i]);
    return is_never_slower;
}

static void time_alone(void)
{
    struct round round = {.out = open_plugin(false)};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        fit_round(&round, sizes[i], run_on_one_thread, EMULATED_ROUND_NS / 2);
        printf("%zu %f\n", sizes[i],
               (double)sizes[i] * 1e3 / time_round(&round, sizes[i], run_on_one_thread));
    }
    close_pair(&round.out);
}

int main(int count, char **words)
{
    require(count == 3, "run without a plugin and a transport");
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    harness_load(words[1], words[2]);
    session = harness_open();
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        buffers[i] = aligned_alloc(4096, NCCL_STEPS * MAX_BYTES);
        require(buffers[i], "allocate the buffers");
        memset(buffers[i], 1, NCCL_STEPS * MAX_BYTES);
    }

    if (strcmp(words[2], "tcp") != 0) {
        time_alone();
        return 0;
    }

    const bool is_met = race_all(false);

    race_all(true);
    printf("\nThe target is %s.\n", is_met ? "met" : "MISSED");
    return is_met ? 0 : 1;
}
