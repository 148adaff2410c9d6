#include "tests/bench/control/bench.h"

#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void die(const char *text)
{
    fprintf(stderr, "control_bench: %s\n", text);
    exit(EXIT_FAILURE);
}

struct endpoint free_endpoint(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct endpoint endpoint;

    if (bind(fd, (struct sockaddr *)&address, length) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &length) != 0)
        die("no port is free");
    close(fd);
    snprintf(endpoint.text, sizeof endpoint.text, "tcp://127.0.0.1:%u", ntohs(address.sin_port));
    return endpoint;
}

void serve_echo(const char *endpoint)
{
    struct channel channel = {0};
    struct error error;
    zmq_msg_t peer;
    zmq_msg_t body;

    if (!channel_listen(&channel, endpoint, &error))
        die(error.text);
    zmq_msg_init(&peer);
    zmq_msg_init(&body);
    for (;;) {
        if (zmq_msg_recv(&peer, channel.socket, 0) >= 0 &&
            zmq_msg_recv(&body, channel.socket, 0) >= 0 &&
            zmq_msg_send(&peer, channel.socket, ZMQ_SNDMORE) >= 0)
            zmq_msg_send(&body, channel.socket, 0);
    }
}

struct program start_server(const char *endpoint, unsigned leaves, unsigned hosts_per_leaf)
{
    const int fabric_fd = memfd_create("fabric", 0);
    char fabric[64];
    const char *const echo[] = {"/proc/self/exe", "echo", endpoint, NULL};
    /* No bytes flow here, so the safety check would never let the scheduler give an order. */
    const char *const tactus = TACTUS_BUILD_DIR "/tests/bin/unchecked_scheduler";
    const char *const scheduler[] = {tactus,     "scheduler", "--listen", endpoint,
                                     "--fabric", fabric,      NULL};
    struct program server = {0};
    struct error error;

    snprintf(fabric, sizeof fabric, "/proc/self/fd/%d", fabric_fd);
    dprintf(fabric_fd,
            "fabric:\n  leaf_spine: {leaves: %u, hosts_per_leaf: %u, spines: 1, host_link: "
            "400Gbps, spine_link: 400Gbps}\n",
            leaves, hosts_per_leaf);
    if (!program_start(&server, "the server", leaves > 0 ? scheduler : echo, NULL, &error))
        die(error.text);
    close(fabric_fd);
    return server;
}

void stop_server(struct program *server)
{
    struct error error;

    if (!program_check(server, &error))
        die(error.text);
    kill(server->pid, SIGKILL);
    child_wait(server->pid);
    close(server->log_fd);
}

double cpu_seconds(pid_t pid)
{
    clockid_t clock;
    struct timespec used;

    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        die("cannot read the server's CPU time");
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

double peak_memory_bytes(pid_t pid)
{
    char line[256];
    double bytes = 0;

    snprintf(line, sizeof line, "/proc/%d/status", pid);

    FILE *status = fopen(line, "re");

    if (!status)
        die("cannot read the server's memory");
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            bytes = 1024 * strtod(line + strlen("VmHWM:"), NULL);
    }
    fclose(status);
    return bytes;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}
