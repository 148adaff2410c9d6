#include "sim/trace/call_log.h"

#include "common/base/array.h"
#include "common/base/random.h"

#include <stdlib.h>
#include <string.h>

/* Over all ranks: about 6 GB of log. */
#define MAX_CALLS 30000000

/* Records are matched by search among these. */
#define MAX_SEARCHED_HOSTS 1024

struct process_name {
    char host[LOG_HOST_BYTES];
    int64_t numbers[3];
};

const struct log_record log_record_unknown = {.pid = -1,
                                              .label = -1,
                                              .address = -1,
                                              .id = -1,
                                              .parent = -1,
                                              .place = -1,
                                              .size = -1,
                                              .host_count = -1,
                                              .local_ranks = -1,
                                              .device = -1,
                                              .gpu = -1,
                                              .peer = -1,
                                              .launch = -1,
                                              .sequence = -1,
                                              .buffer = -1,
                                              .time_ns = -1,
                                              .duration_ns = -1};

bool call_log_start_file(struct call_log **log, const char *path, struct error *error)
{
    if (!*log) {
        *log = calloc(1, sizeof **log);
        if (!*log)
            return error_no_memory(error);
        (*log)->tick_ns = SECOND_NS;
    }
    (*log)->file_count++;
    (*log)->path = path;
    return true;
}

uint8_t log_operation_of(const char *name)
{
    if (strcasecmp(name, "send") == 0)
        return COLLECTIVE_SENDRECV;
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        if (strcasecmp(name, collective_name(kind)) == 0)
            return (uint8_t)kind;
    }
    return strcasecmp(name, "recv") == 0 ? OPERATION_RECEIVE : OPERATION_UNMODELLED;
}

/* Output that is glued to a line makes its host's name longer, and hides its label. */
static bool is_same_process(struct logged_process *known, const struct log_record *record)
{
    const size_t known_length = strlen(known->host);
    const size_t length = strlen(record->host);
    const size_t shorter = length < known_length ? length : known_length;

    if ((known->label >= 0 && record->label >= 0 && known->label != record->label) ||
        strcmp(known->host + known_length - shorter, record->host + length - shorter) != 0)
        return false;
    if (length > 0 && length < known_length)
        memcpy(known->host, record->host, length + 1);
    if (known->label < 0)
        known->label = record->label;
    return true;
}

static struct logged_process *find_process(struct call_log *log, const struct log_record *record)
{
    const int64_t key[] = {(int64_t)log->file_count, record->pid};
    struct logged_process *first = map_get(&log->by_pid, key, sizeof key);
    struct logged_process *known = first;

    for (size_t i = 0; known && i < MAX_SEARCHED_HOSTS; i++, known = known->same_pid) {
        if (is_same_process(known, record))
            return known;
    }

    struct logged_process *process = calloc(1, sizeof *process);

    if (!process ||
        !ARRAY_APPEND(log->processes, log->process_capacity, log->process_count, process)) {
        free(process);
        return NULL;
    }
    *process = (struct logged_process){.pid = record->pid,
                                       .label = record->label,
                                       .file = log->file_count,
                                       .path = log->path,
                                       .first_record = log->record_count,
                                       .first_ns = NEVER_NS,
                                       .last_ns = -1,
                                       .same_pid = first};
    memcpy(process->host, record->host, sizeof process->host);
    return map_set(&log->by_pid, key, sizeof key, process) ? process : NULL;
}

static struct logged_process *process_of(struct call_log *log, const struct log_record *record)
{
    struct process_name name = {.numbers = {(int64_t)log->file_count, record->pid, record->label}};

    memcpy(name.host, record->host, strlen(record->host));

    struct logged_process *process = map_get(&log->by_name, &name, sizeof name);

    if (process)
        return process;
    process = find_process(log, record);
    return process && map_put(&log->by_name, &name, sizeof name, process) ? process : NULL;
}

static struct logged_communicator *latest_at(const struct logged_process *process, int64_t address)
{
    for (size_t i = process->communicator_count; i-- > 0;) {
        if (process->communicators[i].address == address)
            return &process->communicators[i];
    }
    return NULL;
}

/* An address is used again after its communicator is destroyed. */
static bool find_communicator(struct logged_process *process, const struct log_record *record,
                              struct logged_communicator **found, struct error *error)
{
    struct logged_communicator *known = latest_at(process, record->address);
    const bool has_size = known && (record->size <= 0 || known->size == record->size);

    *found = known;
    if (has_size && (record->place < 0 || known->place < 0 || known->place == record->place))
        return true;
    if (has_size && !known->has_ended && !known->has_calls)
        return error_set(
            error,
            "ranks %lld and %lld both write as %s:%lld, so their calls cannot be told "
            "apart; give each a file with NCCL_DEBUG_FILE, or label lines as srun -l does",
            (long long)known->place, (long long)record->place, process->host,
            (long long)process->pid);
    if (process->communicator_count == LOG_MAX_COMMUNICATORS)
        return error_set(error, "over %d communicators in one process", LOG_MAX_COMMUNICATORS);
    if (!ARRAY_RESERVE(process->communicators, process->communicator_capacity,
                       process->communicator_count + 1))
        return error_no_memory(error);
    *found = &process->communicators[process->communicator_count++];
    **found = (struct logged_communicator){.address = record->address,
                                           .id = -1,
                                           .place = -1,
                                           .size = record->size > 0 ? (uint32_t)record->size : 0,
                                           .device = -1,
                                           .gpu = -1,
                                           .call_device = -1,
                                           .place_step = 1};
    return true;
}

/* An init line that comes again shows a copy of the log, or a new communicator at an old address.
 */
static void take_init_line(struct logged_communicator *communicator, struct logged_process *process,
                           const struct log_record *record, int64_t id)
{
    const bool is_same =
        id == communicator->id && (!communicator->has_ended || (id >= 0 && record->parent < 0));

    if ((communicator->init_lines & record->init_line) && is_same) {
        process->starts_again |= communicator == process->communicators;
    } else if (communicator->init_lines & record->init_line) {
        process->reuses_address = true;
        communicator->init_lines = 0;
    }
    communicator->init_lines |= record->init_line;
    communicator->has_ended = communicator->has_ended && !record->init_line;
}

static void learn(struct logged_communicator *communicator, struct logged_process *process,
                  const struct log_record *record)
{
    const struct logged_communicator *parent =
        record->parent >= 0 ? latest_at(process, record->parent) : NULL;
    const int64_t id = record->id >= 0 && parent
                           ? (int64_t)(random_mix((uint64_t)parent->id, (uint64_t)record->id) >> 1)
                           : record->id;

    take_init_line(communicator, process, record, id);
    if (id >= 0)
        communicator->id = id;
    if (record->place >= 0 && record->place < communicator->size)
        communicator->place = record->place;
    if (record->host_count > 0)
        communicator->host_count = (uint32_t)record->host_count;
    if (record->local_ranks > 0)
        communicator->local_ranks = (uint32_t)record->local_ranks;
    if (record->type == RECORD_INIT && record->device >= 0)
        communicator->device = record->device;
    if (record->gpu >= 0)
        communicator->gpu = record->gpu;
}

static bool add_call(struct call_log *log, struct logged_process *process,
                     struct logged_communicator *communicator, const struct log_record *record,
                     struct error *error)
{
    if ((double)record->bytes * (communicator->size + 1) > TRACE_MAX_BYTES)
        return error_set(error, "a count of %llu bytes cannot be right",
                         (unsigned long long)record->bytes);
    if (++log->call_count > MAX_CALLS)
        return error_set(error, "over %d calls; keep a few iterations, with head", MAX_CALLS);
    if (!ARRAY_RESERVE(process->calls, process->call_capacity, process->call_count + 1))
        return error_no_memory(error);
    process->calls[process->call_count] = (struct logged_call){
        .index = (uint32_t)process->call_count,
        .bytes = record->bytes,
        .time_ns = record->time_ns,
        .duration_us = (uint32_t)clock_earlier(clock_later(record->duration_ns, 0) / MICROSECOND_NS,
                                               UINT32_MAX),
        .peer = record->peer >= 0 && record->peer < TRACE_MAX_RANKS ? (uint32_t)record->peer : 0,
        .buffer = (uint32_t)random_mix(0, (uint64_t)record->buffer),
        .sequence = (uint32_t)clock_later(record->sequence, 0),
        .communicator = (uint16_t)(communicator - process->communicators),
        .operation = record->operation,
        .launch = record->launch < 0 ? -1 : (int32_t)(record->launch & INT32_MAX),
        .device = (int32_t)clock_earlier(record->device, INT32_MAX),
        .is_bare = record->is_bare,
        .starts_again = process->starts_again};
    process->starts_again = false;
    process->call_count++;
    if (record->time_ns >= 0)
        process->first_ns = clock_earlier(process->first_ns, record->time_ns);
    process->last_ns = clock_later(process->last_ns, record->time_ns);
    communicator->has_calls = true;
    return true;
}

static void time_latest_calls(struct call_log *log, struct logged_process *process, int64_t time_ns)
{
    for (size_t i = process->call_count; i-- > 0 && process->calls[i].time_ns < 0;) {
        process->calls[i].time_ns = time_ns;
        log->tick_ns = MICROSECOND_NS;
    }
}

bool call_log_add(struct call_log *log, const struct log_record *record, struct error *error)
{
    if (record->size > TRACE_MAX_RANKS || record->local_ranks > TRACE_MAX_RANKS ||
        record->host_count > TRACE_MAX_RANKS)
        return error_set(error, "too many ranks; the limit is %d", TRACE_MAX_RANKS);

    struct logged_process *process = process_of(log, record);

    if (!process)
        return error_no_memory(error);
    process->last_record = log->record_count++;
    if (record->type == RECORD_CLOCK) {
        time_latest_calls(log, process, record->time_ns);
        return true;
    }
    if (record->type == RECORD_END) {
        struct logged_communicator *ended = latest_at(process, record->address);

        if (ended)
            ended->has_ended = true;
        return true;
    }

    struct logged_communicator *communicator;

    if (!find_communicator(process, record, &communicator, error))
        return false;
    learn(communicator, process, record);
    return record->type != RECORD_CALL || add_call(log, process, communicator, record, error);
}

static void count_call(struct logged_communicator *communicator, struct logged_call *call)
{
    const uint64_t word = call->bytes * 16 + call->operation;
    const bool is_first = communicator->call_count++ == 0;
    uint64_t *hashes = communicator->hashes;

    hashes[WITHOUT_LAST] = hashes[0];
    hashes[WITHOUT_LAST | WITHOUT_FIRST] = hashes[WITHOUT_FIRST];
    hashes[0] = random_mix(hashes[0], word);
    hashes[WITHOUT_FIRST] = is_first ? 0 : random_mix(hashes[WITHOUT_FIRST], word);
    communicator->call_device =
        is_first || communicator->call_device == call->device ? call->device : -1;
    call->is_same_launch = !is_first && call->launch == communicator->last_launch;
    communicator->launch_count += !call->is_same_launch;
    if (!is_first && communicator->last_launch >= 0 && call->launch > communicator->last_launch)
        communicator->unlogged_count += (uint32_t)(call->launch - communicator->last_launch - 1);
    communicator->last_launch = call->launch;
    communicator->has_collectives |=
        call->operation != COLLECTIVE_SENDRECV && call->operation != OPERATION_RECEIVE;
}

void call_log_count_calls(struct call_log *log)
{
    for (size_t i = 0; i < log->process_count; i++) {
        struct logged_process *process = log->processes[i];

        for (size_t k = 0; k < process->call_count; k++)
            count_call(&process->communicators[process->calls[k].communicator], &process->calls[k]);
    }
}

void call_log_destroy(struct call_log *log)
{
    if (!log)
        return;
    for (size_t i = 0; i < log->process_count; i++) {
        free(log->processes[i]->communicators);
        free(log->processes[i]->calls);
        free(log->processes[i]);
    }
    free(log->processes);
    free(log->ranks);
    map_clear(&log->by_name);
    map_clear(&log->by_pid);
    free(log);
}
