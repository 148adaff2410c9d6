/* Writes a recording with COUNT of one thing to standard output, for scripts/bench/limits. */
#include "common/base/array.h"
#include "common/base/name.h"
#include "common/base/random.h"
#include "common/wire/record.h"

#include <stdio.h>

#define LINK_BPS 400e9
#define HOSTS_PER_LEAF 32
#define NICS 8

static void put(struct record record)
{
    static msgpack_sbuffer buffer;

    msgpack_sbuffer_clear(&buffer);
    if (!record_encode(&record, &buffer) || fwrite(buffer.data, buffer.size, 1, stdout) != 1)
        exit(1);
}

static void put_nic(uint32_t host, uint32_t nic, uint32_t leaf)
{
    char from[NAME_BYTES];
    char to[NAME_BYTES];

    snprintf(from, sizeof from, "h%u", host);
    snprintf(to, sizeof to, "leaf%u", leaf);
    put((struct record){RECORD_CABLE, .as.cable = {from, to, true, false, nic, LINK_BPS}});
}

static void put_pattern(uint32_t number, const char *job)
{
    static const struct record_flow ring[] = {{"h0", "h1", .share = 1}, {"h1", "h0", .share = 1}};

    put((struct record){RECORD_PATTERN, .as.pattern = {.pattern = number,
                                                       .job = job,
                                                       .weight = 1,
                                                       .communicator = UINT64_MAX - number,
                                                       .size = 2,
                                                       .goodput = 1,
                                                       .flows = ring,
                                                       .flow_count = COUNT_OF(ring),
                                                       .job_run = number}});
}

static void put_collective(uint32_t pattern, uint64_t bytes, int64_t ready_ns)
{
    put((struct record){RECORD_COLLECTIVE,
                        .as.collective = {pattern, bytes, ready_ns, ready_ns + MILLISECOND_NS}});
}

static void put_host(uint32_t i)
{
    put_nic(i, 0, i / HOSTS_PER_LEAF);
}

static void put_switch(uint32_t i)
{
    put_nic(i / NICS, i % NICS, i);
}

static void put_cable(uint32_t i)
{
    const uint32_t host = i / (2 * NICS);

    put_nic(host, i % (2 * NICS), host / HOSTS_PER_LEAF * NICS + i % NICS);
}

static void put_job(uint32_t i)
{
    char name[NAME_BYTES];

    snprintf(name, sizeof name, "job%u", i);
    put_pattern(i + 2, name);
    put_collective(i + 2, 1 << 20, (i + 1) * SECOND_NS);
}

static void put_run(uint32_t i)
{
    put_pattern(i + 2, "train");
    put_collective(i + 2, 1 << 20, (i + 1) * SECOND_NS);
}

/* Of random sizes, so that no iteration repeats and each is a step. */
static void put_step(uint32_t i)
{
    put_collective(1, UINT64_C(1) << (20 + random_mix(0, i) % 12), 2 * MILLISECOND_NS * (i + 1));
}

static void put_day(uint32_t i)
{
    put_collective(1, 1 << 20, SECOND_NS * 3600 * 24 * i);
}

static void put_transfer(uint32_t i)
{
    put((struct record){RECORD_TRANSFER,
                        .as.transfer = {i + 2, "train", "", "h0", "h1", false, 1 << 20,
                                        i * SECOND_NS, (i + 1) * SECOND_NS}});
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*put)(uint32_t i);
    } things[] = {{"hosts", put_host},         {"switches", put_switch}, {"cables", put_cable},
                  {"jobs", put_job},           {"runs", put_run},        {"collectives", put_step},
                  {"transfers", put_transfer}, {"days", put_day}};

    for (size_t thing = 0; argc == 3 && thing < COUNT_OF(things); thing++) {
        if (strcmp(argv[2], things[thing].name) != 0)
            continue;
        put((struct record){RECORD_START, .as.start = {.unix_ns = SECOND_NS, .policy = "fair"}});
        put_host(0);
        put_host(1);
        put_pattern(1, "train");
        put_collective(1, 1 << 20, 0);
        for (uint32_t i = 0, count = (uint32_t)strtoul(argv[1], NULL, 10); i < count; i++)
            things[thing].put(i);
        return fflush(stdout) != 0;
    }
    fprintf(stderr, "usage: large_recording COUNT THINGS\n");
    return 2;
}
