#include "analysis/health/suspects.h"

#include "common/base/array.h"
#include "common/base/compare.h"

#include <stdlib.h>
#include <string.h>

/* Bounds on memory. A tenant's further jobs replace its own, so they push out no other's. */
#define MAX_SUSPECTS 16384
#define MAX_BLAMES 64
#define MAX_BLAMES_OF_A_TENANT 16

struct blame {
    struct job_key job;
    int64_t time_ns;
};

struct suspect {
    enum health_cause cause;
    int64_t blamed_ns;
    struct blame *blames;
    size_t count;
    size_t capacity;
    char name[];
};

static struct suspect *find_suspect(struct map *by_name, const char *name)
{
    const size_t length = strlen(name);
    struct suspect *suspect = map_get(by_name, name, length);

    if (suspect || map_count(by_name) == MAX_SUSPECTS ||
        !(suspect = calloc(1, sizeof *suspect + length + 1)))
        return suspect;
    memcpy(suspect->name, name, length + 1);
    if (map_put(by_name, name, length, suspect))
        return suspect;
    free(suspect);
    return NULL;
}

static struct blame *find_blame(struct suspect *suspect, const struct job_key *job)
{
    struct blame *oldest = NULL;
    size_t tenant_count = 0;

    for (size_t i = 0; i < suspect->count; i++) {
        struct blame *blame = &suspect->blames[i];

        if (strcmp(blame->job.tenant, job->tenant) != 0)
            continue;
        if (strcmp(blame->job.name, job->name) == 0)
            return blame;
        oldest = !oldest || blame->time_ns < oldest->time_ns ? blame : oldest;
        tenant_count++;
    }
    if (tenant_count == MAX_BLAMES_OF_A_TENANT || suspect->count == MAX_BLAMES ||
        !ARRAY_RESERVE(suspect->blames, suspect->capacity, suspect->count + 1))
        return oldest;
    return &suspect->blames[suspect->count++];
}

static void note(struct map *by_name, const char *name, const struct job_key *job,
                 enum health_cause cause, int64_t now_ns)
{
    struct suspect *suspect = find_suspect(by_name, name);
    struct blame *blame = suspect ? find_blame(suspect, job) : NULL;

    if (!blame)
        return;
    *blame = (struct blame){*job, now_ns};
    suspect->cause = cause;
    suspect->blamed_ns = now_ns;
}

/* Rank 0 logs and saves for the others, on whichever host it runs. */
static bool is_only_rank_0(const struct health *health)
{
    return health->rank_count == 1 && health->ranks[0].rank == 0;
}

void suspects_note(struct suspects *suspects, const struct job_key *job,
                   const struct health *health, int64_t now_ns)
{
    const enum health_cause cause = health->cause;
    const bool blames_hosts = (cause == HEALTH_LATE_RANK && !is_only_rank_0(health)) ||
                              cause == HEALTH_SLOW_NIC || cause == HEALTH_GPU_STUCK ||
                              cause == HEALTH_DEAD_NIC;
    const bool blames_links = cause == HEALTH_SLOW_LINK || cause == HEALTH_DEAD_LINK;

    for (size_t i = 0; blames_hosts && i < health->rank_count; i++)
        note(&suspects->by_name[SUSPECT_HOST], health->ranks[i].host, job, cause, now_ns);
    for (size_t i = 0; blames_links && i < health->link_count; i++)
        note(&suspects->by_name[SUSPECT_LINK], health->links[i].name, job, cause, now_ns);
}

static void forget_before(struct map *by_name, int64_t time_ns)
{
    struct suspect *suspect;

    MAP_FOR_EACH(suspect, by_name) {
        for (size_t i = suspect->count; i-- > 0;) {
            if (suspect->blames[i].time_ns < time_ns)
                suspect->blames[i] = suspect->blames[--suspect->count];
        }
        if (suspect->count > 0)
            continue;
        map_remove(by_name, suspect->name, strlen(suspect->name));
        free(suspect->blames);
        free(suspect);
    }
}

void suspects_forget(struct suspects *suspects, int64_t now_ns)
{
    for (enum suspect_kind kind = 0; kind < SUSPECT_KINDS; kind++)
        forget_before(&suspects->by_name[kind], now_ns - SUSPECT_MEMORY_NS);
}

void suspects_clear(struct suspects *suspects)
{
    suspects_forget(suspects, NEVER_NS);
}

size_t suspects_count(const struct suspects *suspects)
{
    return map_count(&suspects->by_name[SUSPECT_HOST]) +
           map_count(&suspects->by_name[SUSPECT_LINK]);
}

static uint32_t count_tenants(const struct suspect *suspect)
{
    uint32_t count = 0;

    for (size_t i = 0; i < suspect->count; i++) {
        size_t first = 0;

        while (strcmp(suspect->blames[first].job.tenant, suspect->blames[i].job.tenant) != 0)
            first++;
        count += first == i;
    }
    return count;
}

static int compare_suspects(const void *first, const void *second)
{
    const struct health_suspect *a = first;
    const struct health_suspect *b = second;

    if (a->tenants != b->tenants)
        return compare_unsigned(b->tenants, a->tenants);
    return a->jobs != b->jobs ? compare_unsigned(b->jobs, a->jobs) : strcmp(a->name, b->name);
}

void suspects_list(const struct suspects *suspects, struct health_suspect *list, int64_t now_ns)
{
    const struct suspect *suspect;
    size_t count = 0;

    for (enum suspect_kind kind = 0; kind < SUSPECT_KINDS; kind++) {
        MAP_FOR_EACH(suspect, &suspects->by_name[kind])
            list[count++] = (struct health_suspect){kind,
                                                    suspect->name,
                                                    suspect->cause,
                                                    (uint32_t)suspect->count,
                                                    count_tenants(suspect),
                                                    clock_seconds(now_ns - suspect->blamed_ns)};
    }
    if (count > 0)
        qsort(list, count, sizeof *list, compare_suspects);
}
