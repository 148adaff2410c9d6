#include "testbed/exporter.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define REQUEST_START "GET /"

#define DEVICE_AND_COUNT "{device=\"" NETWORK_INTERFACE_PREFIX "%u\"} %" PRIu64 "\n"

struct exporter {
    const struct network *network;
    int listener;
};

static void write_port(const struct link_counters *counters, void *answer)
{
    fprintf(answer, "node_network_receive_bytes_total" DEVICE_AND_COUNT, counters->link,
            counters->received_bytes);
    fprintf(answer, "node_network_transmit_bytes_total" DEVICE_AND_COUNT, counters->link,
            counters->sent_bytes);
}

/* The path of a request is the number of a node. */
static void serve(const struct network *network, int connection, FILE *answer)
{
    char text[512] = "";
    struct error ignored; /* the scheduler's status shows a target that has no counters */

    if (read(connection, text, sizeof text - 1) <= 0)
        return;

    const unsigned long node = strtoul(text + strlen(REQUEST_START), NULL, 10);

    if (node >= network->layout->node_count)
        return;
    fputs("HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n", answer);
    network_read_counters(network, (uint32_t)node, write_port, answer, &ignored);
}

static bool serve_for_ever(void *argument, struct error *error)
{
    const struct exporter *exporter = argument;

    /* A scheduler that is stopped may leave a request behind. */
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        const int connection = accept(exporter->listener, NULL, NULL);
        FILE *answer = connection >= 0 ? fdopen(connection, "w") : NULL;

        if (!answer)
            return error_set(error, "the switches' exporter failed: %s", strerror(errno));
        serve(exporter->network, connection, answer);
        fclose(answer);
    }
}

static void write_target(FILE *plan, const struct layout *layout, uint32_t node, uint16_t port)
{
    const char *name = layout_fabric_node(layout, node)->name;

    fprintf(plan, "  - url: http://127.0.0.1:%u/%u\n    node: \"%s\"\n    ports:\n", port, node,
            name);
    for (size_t i = 0; i < layout->link_count; i++) {
        const struct fabric_link_name link = fabric_link_name(layout->fabric, layout->links[i].id);

        if (layout->links[i].from == node)
            fprintf(plan, "      " NETWORK_INTERFACE_PREFIX "%zu: \"%s\"\n", i,
                    link.text + strlen(name) + strlen(":"));
    }
}

static bool write_plan(const char *path, const struct layout *layout, uint16_t port)
{
    FILE *plan = fopen(path, "we");

    if (!plan)
        return false;
    fputs("interval: 1s\ntargets:\n", plan);
    for (uint32_t node = 0; node < layout->node_count; node++) {
        if (!layout_fabric_node(layout, node)->is_host)
            write_target(plan, layout, node, port);
    }
    return fclose(plan) == 0;
}

bool exporter_listen(const struct layout *layout, const char *plan_path, int *listener,
                     struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return error_set(error, "cannot open a socket: %s", strerror(errno));
    if (bind(fd, &address, length) == 0 && listen(fd, LAYOUT_MAX_NODES) == 0 &&
        getsockname(fd, &address, &length) == 0 &&
        write_plan(plan_path, layout, ntohs(address.sin_port))) {
        *listener = fd;
        return true;
    }
    error_format(error, "cannot export the switches' counters: %s", strerror(errno));
    close(fd);
    return false;
}

bool exporter_start(struct process_group *group, const struct network *network, int listener,
                    struct error *error)
{
    struct exporter exporter = {network, listener};
    const bool has_started = process_group_add(group, serve_for_ever, &exporter, error);

    close(listener);
    return has_started;
}
