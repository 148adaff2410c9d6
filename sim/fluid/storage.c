#include "sim/fluid/storage.h"

#include "sim/fluid/stream.h"
#include "sim/scenario/access.h"

struct worker {
    struct stream stream;
    struct team *team;
};

/* The hosts' streams for one access. */
struct team {
    const struct storage *storage;
    const struct access *access;
    struct access_progress progress;
    struct worker *workers;
    uint64_t ended_count; /* by all of them */
    size_t lagging_count; /* of those that have ended no more */
};

struct storage {
    struct world *world;
    const struct scenario_job *plan;
    bool (*wake)(void *owner, struct error *error);
    void *owner;
    struct team *teams;
};

static void continue_stream(const struct team *team, struct stream *stream)
{
    if (!stream->is_busy && stream->ended_count < access_allowed(team->access, &team->progress))
        stream_begin(stream, access_due_ns(team->access, &team->progress, stream->ended_count + 1));
}

static void continue_team(struct team *team)
{
    for (size_t i = 0; i < team->storage->plan->host_count; i++)
        continue_stream(team, &team->workers[i].stream);
}

static bool end_transfer(void *owner, struct error *error)
{
    struct worker *worker = owner;
    struct team *team = worker->team;
    const struct storage *storage = team->storage;

    continue_stream(team, &worker->stream);
    if (worker->stream.ended_count > team->ended_count + 1 || --team->lagging_count > 0)
        return true;
    team->ended_count++;
    for (size_t i = 0; i < storage->plan->host_count; i++)
        team->lagging_count += team->workers[i].stream.ended_count == team->ended_count;
    return storage->wake(storage->owner, error);
}

static bool set_up_team(struct team *team, const struct routed_traffic *routed)
{
    const struct scenario_job *plan = team->storage->plan;

    team->lagging_count = plan->host_count;
    team->workers =
        arena_allocate(&team->storage->world->arena, plan->host_count, sizeof *team->workers);
    for (size_t i = 0; team->workers && i < plan->host_count; i++) {
        struct worker *worker = &team->workers[i];

        worker->team = team;
        worker->stream =
            (struct stream){.world = team->storage->world,
                            .access = team->access,
                            .host = plan->hosts[i],
                            .routed = &routed[i],
                            .job = (size_t)(plan - team->storage->world->scenario->jobs),
                            .on_end = end_transfer,
                            .owner = worker};
        if (!stream_set_up(&worker->stream))
            return false;
    }
    return team->workers;
}

struct storage *storage_create(struct world *world, size_t job,
                               bool (*wake)(void *owner, struct error *error), void *owner)
{
    const struct scenario_job *plan = &world->scenario->jobs[job];
    struct storage *storage = arena_allocate(&world->arena, 1, sizeof *storage);
    struct team *teams = arena_allocate(&world->arena, plan->access_count, sizeof *teams);

    if (!storage || !teams)
        return NULL;
    *storage = (struct storage){world, plan, wake, owner, teams};
    for (uint32_t i = 0; i < plan->access_count; i++) {
        teams[i] = (struct team){.storage = storage, .access = &plan->accesses[i]};
        if (!set_up_team(&teams[i], traffic_map_of_access(world->map->of_job[job], plan, i)))
            return NULL;
    }
    return storage;
}

void storage_begin(struct storage *storage)
{
    for (size_t i = 0; i < storage->plan->access_count; i++) {
        struct team *team = &storage->teams[i];

        team->progress = access_begin(team->access, storage->world->events.now_ns);
        continue_team(team);
    }
}

void storage_stop(struct storage *storage)
{
    for (size_t i = 0; i < storage->plan->access_count; i++) {
        for (size_t k = 0; k < storage->plan->host_count; k++)
            stream_stop(&storage->teams[i].workers[k].stream);
    }
}

bool storage_pass(struct storage *storage, uint32_t access)
{
    struct team *team = &storage->teams[access];

    if (!access_pass(team->access, &team->progress, storage->world->events.now_ns))
        return false;
    continue_team(team);
    return true;
}

bool storage_is_behind(const struct storage *storage, uint32_t access)
{
    const struct team *team = &storage->teams[access];

    return team->ended_count < access_awaited(team->access, &team->progress);
}
