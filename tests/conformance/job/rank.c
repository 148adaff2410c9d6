#include "tests/conformance/job/rank.h"

#include "common/base/atomic.h"
#include "testbed/emulator/emulator.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MEETING_POLL_US 2000

static FILE *results;

void report_start(void)
{
    results = fdopen(dup(STDOUT_FILENO), "w");
    if (!results || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        fail("cannot move standard output");
    setvbuf(results, NULL, _IOLBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
}

void report(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vfprintf(results, format, arguments);
    va_end(arguments);
}

void fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fputs("nccl_job: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void must_succeed(int result, const char *call)
{
    if (result != 0)
        fail("%s returned %d", call, result);
}

static bool read_id(const char *path, ncclUniqueId *id)
{
    FILE *file = fopen(path, "re");
    const bool is_whole = file && fread(id, sizeof *id, 1, file) == 1;

    if (file)
        fclose(file);
    return is_whole;
}

static ncclUniqueId meet(struct rank *rank)
{
    char path[PATH_MAX];
    ncclUniqueId id;

    snprintf(path, sizeof path, "%s.%d", rank->meeting, rank->meetings++);
    if (rank->world.rank > 0) {
        while (!read_id(path, &id))
            usleep(MEETING_POLL_US);
        return id;
    }
    MUST(ncclGetUniqueId(&id));

    FILE *file = fopen(path, "wxe");

    if (!file || fwrite(&id, sizeof id, 1, file) != 1 || fclose(file) != 0)
        fail("cannot write %s, which must be new", path);
    return id;
}

void rank_join_world(struct rank *rank)
{
    struct team *world = &rank->world;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;

    config.trafficClass = rank->traffic_class;
    MUST(cudaStreamCreate(&world->stream));
    MUST(ncclCommInitRankConfig(&world->comm, world->size, meet(rank), world->rank, &config));
    rank->current = world;
}

void rank_split(struct rank *rank, int colors)
{
    const struct team *world = &rank->world;
    struct team *child = &rank->child;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;

    team_leave(child);
    MUST(ncclCommSplit(world->comm, world->rank % colors, world->rank, &child->comm, &config));
    MUST(ncclCommUserRank(child->comm, &child->rank));
    MUST(ncclCommCount(child->comm, &child->size));
    MUST(cudaStreamCreate(&child->stream));
    rank->current = child;
}

void team_leave(struct team *team)
{
    if (!team->comm)
        return;
    MUST(ncclCommDestroy(team->comm));
    MUST(cudaStreamDestroy(team->stream));
    team->comm = NULL;
}

void rank_count(struct rank *rank, int64_t collectives, int64_t bytes)
{
    fetch_and_add(&rank->collectives, collectives);
    fetch_and_add(&rank->collective_bytes, bytes);
}

uint64_t rank_sent_bytes(void)
{
    emulator_net_bytes_function *net_bytes = dlsym(RTLD_DEFAULT, EMULATOR_NET_BYTES_SYMBOL);

    if (!net_bytes)
        fail("preload " EMULATOR_LIBRARY);
    return net_bytes();
}
