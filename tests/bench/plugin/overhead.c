/*
 * What the plugin costs with its gates open. Prints a name and a number on each line.
 *   plugin_overhead PLUGIN time|calls|trace|memory
 * The figures include this program's own calls and the mock vendor's empty `isend`.
 */
#include "common/base/clock.h"
#include "tests/bench/plugin/harness.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 501
#define COUNTED_CHUNKS 10000
#define STEPPED_CHUNKS 100
#define STEPPED_COLLECTIVES 20
/* Both are too small to report, but the plugin follows the second to its ops. */
#define SMALL_BYTES ((size_t)8 * 1024)
#define MEDIUM_BYTES ((size_t)64 * 1024)
/* Few enough that the agent's socket and ring take them without being drained. */
#define BATCH_COLLECTIVES 25
#define MANY_COMMUNICATORS 32

static long allocations;
static long locks;

/* These stand in for the C library's, to count the plugin's calls. */
#define COUNTED __attribute__((visibility("default")))

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

COUNTED void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

COUNTED void *calloc(size_t nmemb, size_t size)
{
    allocations++;
    return __libc_calloc(nmemb, size);
}

COUNTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static int (*real)(pthread_mutex_t *);

    if (!real)
        real = (int (*)(pthread_mutex_t *))dlsym(RTLD_NEXT, "pthread_mutex_lock");
    locks++;
    return real(mutex);
}

struct rank {
    struct session session;
    void *sender;
};

static struct rank start(void)
{
    struct rank rank = {.session = harness_open()};
    char handle[NCCL_HANDLE_BYTES] = {0};

    rank.session.net->connect(rank.session.net_context, 0, handle, &rank.sender, NULL);
    return rank;
}

static void send_chunks(const struct rank *rank, void *op, size_t bytes, int count)
{
    for (int i = 0; i < count; i++) {
        void *step = harness_start_step(&rank->session, op, i);
        void *request;

        rank->session.net->io.isend(rank->sender, NULL, bytes, 0, NULL, NULL, &request);
        harness_finish_step(&rank->session, step, bytes);
    }
}

static void receive_chunks(const struct rank *rank, void *op, size_t bytes, int count)
{
    for (int i = 0; i < count; i++) {
        void *step = session_start_step(&rank->session, op, i);

        session_record_state(&rank->session, step, NCCL_STATE_RECEIVE_WAIT, bytes);
        session_record_state(&rank->session, step, NCCL_STATE_RECEIVE_FLUSH_WAIT, bytes);
        session_record_state(&rank->session, step, NCCL_STATE_RECEIVE_GPU_WAIT, bytes);
        session_stop_event(&rank->session, step);
    }
}

static void run_collective(const struct rank *rank, size_t chunk_bytes, int steps)
{
    const struct ops ops = harness_start_ops(&rank->session, chunk_bytes, steps);

    send_chunks(rank, ops.send, chunk_bytes, steps);
    receive_chunks(rank, ops.receive, chunk_bytes, steps);
    session_stop_event(&rank->session, ops.send);
    session_stop_event(&rank->session, ops.receive);
}

/* A collective that has been reported, and is far from its last step. */
static struct ops start_long_ops(const struct rank *rank)
{
    const struct ops ops = harness_start_ops(&rank->session, CHUNK_BYTES, 10 * COUNTED_CHUNKS);

    send_chunks(rank, ops.send, CHUNK_BYTES, 1);
    return ops;
}

/* Each chunk is sent by one rank, and received by another. */
static void exchange_chunks(const struct rank *rank, const struct ops *ops, int count)
{
    send_chunks(rank, ops->send, CHUNK_BYTES, count);
    receive_chunks(rank, ops->receive, CHUNK_BYTES, count);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/*
 * The median over many batches. With `ops` it times chunks of those, and else whole collectives.
 */
static double median_ns(const struct rank *rank, const struct ops *ops, size_t bytes, int count)
{
    int64_t times_ns[ROUNDS];

    for (int round = 0; round < ROUNDS; round++) {
        const int64_t start_ns = clock_now_ns();

        if (ops)
            exchange_chunks(rank, ops, count);
        for (int i = 0; !ops && i < count; i++)
            run_collective(rank, bytes, 1);
        times_ns[round] = clock_now_ns() - start_ns;
        harness_drain();
    }
    qsort(times_ns, ROUNDS, sizeof *times_ns, compare_times);

    const int64_t median_ns = times_ns[ROUNDS / 2];

    return (double)median_ns / count;
}

static void measure_time(void)
{
    const struct rank rank = start();

    printf("small_ns %.0f\n", median_ns(&rank, NULL, SMALL_BYTES, BATCH_COLLECTIVES));
    printf("medium_ns %.0f\n", median_ns(&rank, NULL, MEDIUM_BYTES, BATCH_COLLECTIVES));
    printf("large_ns %.0f\n", median_ns(&rank, NULL, CHUNK_BYTES, BATCH_COLLECTIVES));

    const struct ops ops = start_long_ops(&rank);

    printf("chunk_ns %.1f\n", median_ns(&rank, &ops, CHUNK_BYTES, 2000));
}

static void count_calls(void)
{
    const struct rank rank = start();
    const struct ops ops = start_long_ops(&rank);

    require(allocations > 0 && locks > 0, "see the plugin's calls while it started");
    allocations = locks = 0;
    exchange_chunks(&rank, &ops, COUNTED_CHUNKS);
    printf("allocations %ld\nlocks %ld\n", allocations, locks);
}

/* Stops before each stretch, so that the tracer can subtract an empty one from a full one. */
static void be_traced(void)
{
    const int stretches[] = {0, STEPPED_CHUNKS, 0, COUNTED_CHUNKS};
    const struct rank rank = start();
    const struct ops ops = start_long_ops(&rank);

    run_collective(&rank, SMALL_BYTES, 1);
    require(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0, "trace itself");
    for (size_t i = 0; i < sizeof stretches / sizeof *stretches; i++) {
        raise(SIGSTOP);
        exchange_chunks(&rank, &ops, stretches[i]);
    }
    raise(SIGSTOP);
    for (int i = 0; i < STEPPED_COLLECTIVES; i++)
        run_collective(&rank, SMALL_BYTES, 1);
    raise(SIGSTOP);
    _exit(0);
}

static long count_traps(pid_t child, enum __ptrace_request request)
{
    long traps = -1;
    int status;

    do {
        require(ptrace(request, child, NULL, NULL) == 0 && waitpid(child, &status, 0) == child &&
                    WIFSTOPPED(status),
                "follow its child");
        traps++;
    } while (WSTOPSIG(status) == SIGTRAP);
    return traps;
}

static void trace(void)
{
    const pid_t child = fork();

    if (child == 0)
        be_traced();
    waitpid(child, NULL, 0);

    const long idle_steps = count_traps(child, PTRACE_SINGLESTEP);
    const long steps = count_traps(child, PTRACE_SINGLESTEP) - idle_steps;
    const long idle_traps = count_traps(child, PTRACE_SYSCALL);
    const long traps = count_traps(child, PTRACE_SYSCALL) - idle_traps;
    const long small_steps = count_traps(child, PTRACE_SINGLESTEP) - idle_steps;

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    require(idle_traps > 0, "see its child's system calls");
    /* A system call traps on the way in and on the way out. */
    printf("instructions %ld\nsystem_calls %ld\n", steps / STEPPED_CHUNKS, traps / 2);
    printf("small_instructions %ld\n", small_steps / STEPPED_COLLECTIVES);
}

/* From smaps, which is exact where /proc/self/status is not. */
static long resident_kib(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    char line[256];
    long kib = 0;

    require(file, "read its memory use");
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, "Rss:", 4) == 0)
            kib = strtol(line + 4, NULL, 10);
    }
    fclose(file);
    return kib;
}

static void run_collectives(const struct rank *rank, int count, int steps)
{
    for (int i = 0; i < count; i++) {
        run_collective(rank, CHUNK_BYTES, steps);
        harness_drain();
    }
}

static void measure_memory(void)
{
    /* Twice, so that the code that reads the figure is resident before it counts. */
    const long before_kib = (resident_kib(), resident_kib());
    const struct rank rank = start();

    run_collectives(&rank, 10000, 100);

    const long warm_kib = resident_kib();

    run_collectives(&rank, 100000, 100);

    const long after_kib = resident_kib();

    for (int i = 1; i < MANY_COMMUNICATORS; i++) {
        const struct rank another = start();

        run_collectives(&another, 2000, 1);
    }
    printf("many_kib %ld\n", resident_kib() - before_kib);
    printf("rank_kib %ld\ngrowth_kib %ld\n", after_kib - before_kib, after_kib - warm_kib);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"time", measure_time},
                 {"calls", count_calls},
                 {"trace", trace},
                 {"memory", measure_memory}};

    require(count == 3, "run without a plugin and a mode");
    harness_load(words[1], getenv("TACTUS_TRANSPORT"));
    harness_find_vendor(true);
    if (!getenv("TACTUS_SCHEDULER"))
        harness_listen();
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(words[2], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    fputs("usage: plugin_overhead PLUGIN time|calls|trace|memory\n", stderr);
    return 2;
}
