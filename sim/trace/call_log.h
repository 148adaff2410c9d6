/*
 * What NCCL's debug log and NCCL Inspector both give: processes, their communicators, and the calls
 * on each, in any number of files. Neither says outright which rank of the job wrote a line.
 */
#pragma once

#include "sim/trace/rank.h"

#define LOG_HOST_BYTES 64

/* Of one process. Records are matched by search among them. */
#define LOG_MAX_COMMUNICATORS 4096

enum log_record_type {
    RECORD_CALL,
    RECORD_INIT,  /* tells of a communicator */
    RECORD_END,   /* of a communicator */
    RECORD_CLOCK, /* gives its time to the calls before it that have none */
};

/* Bits, for the two lines that NCCL writes once for each communicator. */
enum log_init_line {
    INIT_START = 1,
    INIT_COMPLETE = 2,
};

/* Beside the kinds of collective. */
enum log_operation {
    OPERATION_RECEIVE = COLLECTIVE_KINDS,
    OPERATION_UNMODELLED,
};

/* What a record does not give is -1. */
struct log_record {
    enum log_record_type type;
    char host[LOG_HOST_BYTES]; /* its end; other output may be glued to the front */
    int64_t pid;
    int64_t label;     /* that a launcher put in front of the line */
    bool is_bare;      /* it has no label, and is not glued to another line that may have */
    uint8_t init_line; /* an enum log_init_line, or 0 */

    int64_t address; /* of the communicator in its process */
    int64_t id;      /* of the communicator in the job */
    int64_t parent;  /* the address of the one that it was split from; the id is then relative */
    int64_t place;
    int64_t size;
    int64_t host_count;
    int64_t local_ranks;
    int64_t device; /* as the process numbers them; a call's is only its thread's current one */
    int64_t gpu;    /* as the host numbers them */

    uint8_t operation; /* a kind of collective, or an enum log_operation */
    uint64_t bytes;    /* count times element size */
    int64_t peer;
    int64_t launch;   /* counts the communicator's launches, in releases where that works */
    int64_t sequence; /* Inspector's count of the communicator's calls of this kind */
    int64_t buffer;
    int64_t time_ns;
    int64_t duration_ns;
};

/* A call of which nothing is known yet. */
extern const struct log_record log_record_unknown;

/* In hashes of a communicator's calls, which a log may have cut at either end. */
enum {
    WITHOUT_FIRST = 1,
    WITHOUT_LAST = 2,
    HASHES = 4
};

struct logged_communicator {
    int64_t address;
    int64_t id;
    int64_t place;
    uint32_t size; /* these three are 0 where unknown */
    uint32_t host_count;
    uint32_t local_ranks;
    int64_t device;
    int64_t gpu;
    int64_t call_device; /* that of all its calls, or -1 */
    bool has_ended;
    bool has_calls;
    uint8_t init_lines; /* those seen */
    size_t call_count;  /* from here on, set once all files have been read */
    uint64_t hashes[HASHES];
    int64_t last_launch;
    uint64_t launch_count;   /* that are logged */
    uint64_t unlogged_count; /* of launches between those */
    bool has_collectives;
    int64_t place_step; /* in the places of its group, which may be a larger one */
    uint32_t owner;     /* which of the process's ranks */
    uint32_t group;     /* among the trace's */
};

struct logged_call {
    uint64_t bytes;
    int64_t time_ns;
    uint32_t index; /* among its process's */
    uint32_t duration_us;
    uint32_t peer;
    uint32_t buffer;
    uint32_t sequence;
    int32_t launch;
    int32_t device;
    uint16_t communicator;
    uint8_t operation;
    bool is_same_launch : 1; /* as the communicator's call before it */
    bool is_bare : 1;
    bool starts_again : 1; /* the process's lines seem to start over here */
};

struct logged_process {
    char host[LOG_HOST_BYTES];
    int64_t pid;
    int64_t label;
    size_t file;
    const char *path;
    size_t first_record;
    size_t last_record;
    int64_t first_ns; /* of its calls; NEVER_NS and -1 where none has a time */
    int64_t last_ns;
    bool starts_again;   /* for its next call */
    bool reuses_address; /* for a new communicator */
    struct logged_process *same_pid;
    struct logged_communicator *communicators;
    size_t communicator_count;
    size_t communicator_capacity;
    struct logged_call *calls;
    size_t call_count;
    size_t call_capacity;
};

struct logged_rank {
    struct logged_process *process;
    uint32_t owner;
    size_t call_count;
    int64_t gpu;         /* as the host numbers them, or else as the process does */
    int64_t world_place; /* in a communicator of the whole job, or -1 */
    int64_t host_order;
    uint32_t number;
};

struct call_log {
    struct map by_name; /* a process, by each spelling of its name */
    struct map by_pid;  /* the head of a list */
    struct logged_process **processes;
    size_t process_count;
    size_t process_capacity;
    size_t file_count;
    const char *path; /* of the file that is being read */
    size_t record_count;
    size_t call_count;

    /* For the readers to set. */
    int64_t tick_ns;         /* the precision of the times */
    bool is_grouped;         /* each communicator's calls come in bunches, after they were made */
    bool lacks_start_times;  /* then their times are those of the bunches */
    size_t broken_count;     /* of calls whose records are cut off */
    size_t ray_folded_count; /* of lines that stand for others */
    uint64_t unlogged_count; /* of calls that the tool passed over */

    struct logged_rank *ranks; /* in the order of their numbers */
    size_t rank_count;
    const char *other_run_path; /* a file with ranks that log_keep_one_run() dropped, or NULL */
};

/* Creates the log, if it is NULL, and starts the next file. The path must outlive it. */
bool call_log_start_file(struct call_log **log, const char *path, struct error *error);

/* The caller adds the place to errors, as for all below. */
bool call_log_add(struct call_log *log, const struct log_record *record, struct error *error);

/* Of a name such as "AllReduce" or "Recv". */
uint8_t log_operation_of(const char *name);

/* Sets the counts and hashes of each communicator. Call it once, when all files have been read. */
void call_log_count_calls(struct call_log *log);

/* Takes NULL too. */
void call_log_destroy(struct call_log *log);
