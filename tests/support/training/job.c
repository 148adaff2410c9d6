/* Lays a job out: its ranks, their groups, and the connections between hosts. */
#include "tests/support/training/state.h"

#include <unistd.h>

#define MAX_EXPERT_RANKS 8

/* Between the first process of a job that compiles and its last. */
#define START_SKEW_NS (10 * SECOND_NS)

/* Ranks `first`, `first + stride` and so on. */
struct rank_range {
    uint32_t first;
    uint32_t stride;
    uint32_t count;
};

static void list(struct model_connections *connections, struct model_connection *connection)
{
    if (!ARRAY_APPEND(connections->items, connections->capacity, connections->count, connection))
        model_check(NULL);
}

static struct model_connection *connect_seats(struct model_seat *from, struct model_seat *to,
                                              uint32_t channel)
{
    struct model_group *group = from->group;
    struct model_connection *connection = &group->connections[group->connection_count++];

    *connection = (struct model_connection){
        .from = from, .to = to, .channel = (uint16_t)channel, .slowness = 1};
    list(&from->out, connection);
    list(&to->in, connection);
    return connection;
}

/* Each NIC has a ring, which enters a host at one GPU and leaves it from the one before. */
static void connect_rings(struct model_group *group, uint32_t nics)
{
    uint32_t local = 1;

    while (local < group->size && group->seats[local]->rank->host == group->seats[0]->rank->host)
        local++;

    const uint32_t hosts = group->size / local;

    group->connections = model_check(array_create(group->size, sizeof *group->connections));
    for (uint32_t channel = 0; hosts > 1 && channel < local && channel < nics; channel++) {
        const struct model_connection *ring = group->connections + group->connection_count;

        for (uint32_t host = 0; host < hosts; host++)
            connect_seats(group->seats[host * local + (channel + local - 1) % local],
                          group->seats[(host + 1) % hosts * local + channel], channel)
                ->upstream = &ring[(host + hosts - 1) % hosts];
    }
}

static void connect_pairs(struct model_group *group)
{
    group->connections =
        model_check(array_create((size_t)group->size * group->size, sizeof *group->connections));
    for (uint32_t from = 0; from < group->size; from++) {
        for (uint32_t to = 0; to < group->size; to++) {
            if (group->seats[from]->rank->host != group->seats[to]->rank->host)
                connect_seats(group->seats[from], group->seats[to], PEER_CHANNEL_P2P);
        }
    }
}

static void add_group(struct model_job *job, enum model_role role, struct rank_range range)
{
    if (range.count < 2)
        return;

    struct model_group *group = &job->groups[job->group_count++];
    const bool is_pipeline = role == WITH_NEXT;
    const uint32_t lowest = is_pipeline ? range.first % range.stride : range.first;

    *group = (struct model_group){
        .seats = model_check(array_create(range.count, sizeof(struct model_seat *))),
        .size = range.count,
        .is_ring = !is_pipeline && role != IN_EXPERTS,
        .end_ns = NEVER_NS};
    for (uint32_t i = 0; i < range.count; i++) {
        struct model_rank *rank = &job->ranks[range.first + i * range.stride];

        group->seats[i] = &rank->seats[is_pipeline && i == 1 ? WITH_PREVIOUS : role];
        *group->seats[i] = (struct model_seat){
            .rank = rank,
            .group = group,
            .communicator = random_mix(random_mix(job->spec.seed, role), lowest),
            .communicator_size = is_pipeline ? job->spec.stages : range.count,
            .number = is_pipeline ? rank->stage : i};
    }
    if (group->is_ring)
        connect_rings(group, job->spec.nics);
    else
        connect_pairs(group);
}

/* In Megatron's order: tensor, then data, then pipeline. */
static void add_pipeline_groups(struct model_job *job)
{
    const uint32_t gpus = job->spec.gpus;
    const uint32_t stage_ranks = job->rank_count / job->spec.stages;

    for (uint32_t rank = 0; rank < job->rank_count; rank++) {
        if (rank % gpus == 0)
            add_group(job, IN_TENSOR, (struct rank_range){rank, 1, gpus});
        if (rank % stage_ranks < gpus)
            add_group(job, IN_DATA, (struct rank_range){rank, gpus, stage_ranks / gpus});
        if (rank + stage_ranks < job->rank_count)
            add_group(job, WITH_NEXT, (struct rank_range){rank, stage_ranks, 2});
    }
}

static void add_expert_groups(struct model_job *job)
{
    uint32_t size = MAX_EXPERT_RANKS;

    while (job->rank_count % size != 0)
        size--;
    for (uint32_t rank = 0; rank < job->rank_count; rank += size)
        add_group(job, IN_EXPERTS, (struct rank_range){rank, 1, size});
}

static struct page *create_page(const struct model_spec *spec, uint32_t gpu)
{
    struct error error;
    int fd;
    struct page *page = model_check(page_create(spec->name, &fd, &error));

    close(fd);
    for (; page->nic_count < spec->nics; page->nic_count++) {
        struct page_nic *nic = &page->nics[page->nic_count];

        snprintf(nic->name, sizeof nic->name, "mlx5_%u", page->nic_count);
        nic->speed_bps = (uint64_t)MODEL_NIC_BPS;
    }
    page->receive_nics = UINT64_C(1) << gpu % spec->nics;
    snprintf(page->gpus[0].pci_address, PCI_ADDRESS_BYTES, "0000:%02x:00.0", (uint8_t)(0x10 + gpu));
    return page;
}

static void create_rank(struct model_job *job, uint32_t number)
{
    const struct model_spec *spec = &job->spec;
    const double skew = spec->compile_ns > 0 ? random_uniform(&job->random) : 0;

    job->ranks[number] = (struct model_rank){
        .job = job,
        .number = number,
        .host = number / spec->gpus,
        .gpu = number % spec->gpus,
        .stage = number / (job->rank_count / spec->stages),
        .page = create_page(spec, number % spec->gpus),
        .random = {random_mix(spec->seed, number)},
        .slowness = 1,
        .step_ns = job->now_ns + model_scale(START_SKEW_NS, skew),
    };
}

struct model_job *model_job_create(const struct model_spec *spec, const int64_t *offsets_ns,
                                   int64_t now_ns)
{
    struct model_job *job = model_check(calloc(1, sizeof *job));
    const uint32_t count = spec->hosts * spec->gpus;

    *job = (struct model_job){
        .spec = *spec,
        .offsets_ns = offsets_ns,
        .random = {spec->seed},
        .now_ns = now_ns,
        .ranks = model_check(array_create(count, sizeof *job->ranks)),
        .rank_count = count,
        .groups = model_check(array_create(2 * (size_t)count + 1, sizeof *job->groups)),
        .queue = model_check(array_create(count, sizeof(struct model_rank *))),
        .ends_ns = spec->lifetime_ns > 0 ? now_ns + spec->lifetime_ns : NEVER_NS};
    job->spec.stages = spec->shape == MODEL_PIPELINE ? spec->stages : 1;
    for (uint32_t number = 0; number < count; number++)
        create_rank(job, number);
    add_group(job, IN_WORLD, (struct rank_range){0, 1, count});
    if (spec->shape == MODEL_PIPELINE)
        add_pipeline_groups(job);
    else if (spec->shape == MODEL_EXPERT)
        add_expert_groups(job);
    return job;
}

void model_job_destroy(struct model_job *job)
{
    for (struct model_rank *rank = job->ranks; rank < job->ranks + job->rank_count; rank++) {
        for (size_t role = 0; role < MODEL_ROLES; role++) {
            free(rank->seats[role].out.items);
            free(rank->seats[role].in.items);
        }
        free(rank->operations);
        page_unmap(rank->page);
    }
    for (size_t i = 0; i < job->group_count; i++) {
        free(job->groups[i].seats);
        free(job->groups[i].connections);
    }
    free(job->ranks);
    free(job->groups);
    free(job->queue);
    free(job);
}

uint64_t model_job_steps(const struct model_job *job)
{
    return job->step_count;
}

bool model_job_has_ended(const struct model_job *job)
{
    return job->ended_count == job->rank_count;
}

struct page *model_job_page(const struct model_job *job, uint32_t rank)
{
    return job->ranks[rank].page;
}
