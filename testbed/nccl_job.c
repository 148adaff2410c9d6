#include "testbed/nccl_job.h"

#include "common/base/array.h"
#include "sim/scenario/job.h"
#include "sim/scenario/write.h"
#include "testbed/daemons.h"
#include "testbed/nccl_topology.h"
#include "testbed/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>

/* How often the launcher looks for warnings, and for ranks that have ended. */
#define NAP_NS (50 * MILLISECOND_NS)

#define SHARED_MEMORY_FOLDER "/dev/shm"

/* A ring's largest send is two of its buffer's eight slots, and NCCL counts those in 512 bytes. */
#define CHUNKS_IN_BUFFER 4
#define CHUNK_GRAIN_BYTES 1024

#define WARNING_MARK "NCCL WARN "
#define PLUGIN_WARNING_MARK WARNING_MARK "Tactus: "

struct launcher {
    const struct nccl_job *job;
    const struct scenario_job *script;
    struct text scenario_path;
    FILE *log;
    bool shows_whole_log; /* the user has set NCCL_DEBUG */
    struct program ranks[LAYOUT_MAX_RANKS];
};

static struct text job_file(const struct launcher *launcher, const char *ending)
{
    return text_format("%s/job%zu.%s", sandbox_folder(), launcher->job->training->index, ending);
}

static bool set(const char *name, const char *value)
{
    return setenv(name, value, 1) == 0;
}

/* Whatever the machine has, the ranks use the testbed's links and nothing else. */
static bool set_machine(const struct launcher *launcher)
{
    const struct rank_options *options = launcher->job->options;

    return set("LD_PRELOAD", options->emulator_path) &&
           set("TACTUS_EMULATOR_GPUS", text_format("%u", launcher->script->gpus_per_host).text) &&
           set("TACTUS_TRANSPORT", rank_transport_setting(options)) &&
           set("NCCL_NET_PLUGIN", "none") && set("NCCL_IB_DISABLE", "1") &&
           set("NCCL_CROSS_NIC", "0") && unsetenv("NCCL_NET") == 0 && unsetenv("NCCL_COMM_ID") == 0;
}

static bool set_tuning(const struct rank_options *options)
{
    const struct text channels = text_format("%u", options->channels);
    const uint32_t chunk_bytes = options->chunk_bytes / CHUNK_GRAIN_BYTES * CHUNK_GRAIN_BYTES;

    if (options->channels > 0 &&
        !(set("NCCL_MIN_NCHANNELS", channels.text) && set("NCCL_MAX_NCHANNELS", channels.text)))
        return false;
    return chunk_bytes == 0 ||
           (set("NCCL_BUFFSIZE", text_format("%u", CHUNKS_IN_BUFFER * chunk_bytes).text) &&
            set("NCCL_P2P_NET_CHUNKSIZE", text_format("%u", chunk_bytes).text));
}

static bool open_log(struct launcher *launcher, struct error *error)
{
    int ends[2];

    if (pipe(ends) != 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0 ||
        !(launcher->log = fdopen(ends[0], "r")))
        return error_set(error, "cannot make a pipe: %s", strerror(errno));
    launcher->shows_whole_log = getenv("NCCL_DEBUG") != NULL;
    return (setenv("NCCL_DEBUG", "WARN", 0) == 0 &&
            setenv("NCCL_DEBUG_FILE", text_format("/proc/self/fd/%d", ends[1]).text, 0) == 0) ||
           error_no_memory(error);
}

static void relay_log(const struct launcher *launcher)
{
    char line[PIPE_BUF];

    while (fgets(line, sizeof line, launcher->log)) {
        const char *warning = strstr(line, WARNING_MARK);

        if (launcher->shows_whole_log)
            fputs(line, stderr);
        else if (warning &&
                 !(launcher->job->options->is_quiet && strstr(warning, PLUGIN_WARNING_MARK)))
            fprintf(stderr, "job \"%s\": %s", launcher->script->name, warning);
    }
    clearerr(launcher->log);
}

/* NCCL makes files there, which a rank that is killed would leave behind. */
static bool mount_shared_memory(const struct nccl_job *job, struct error *error)
{
    const bool would_hide_programs =
        strncmp(job->program, SHARED_MEMORY_FOLDER "/", sizeof SHARED_MEMORY_FOLDER) == 0;

    return would_hide_programs ||
           (unshare(CLONE_NEWNS) == 0 &&
            mount("tactus", SHARED_MEMORY_FOLDER, "tmpfs", MS_NOSUID | MS_NODEV, NULL) == 0) ||
           error_set(error, "cannot mount a " SHARED_MEMORY_FOLDER ": %s", strerror(errno));
}

/* The user's file will not do: it may be a pipe, and a job that runs alone has other times. */
static bool write_scenario(const struct launcher *launcher, struct error *error)
{
    FILE *stream = fopen(launcher->scenario_path.text, "we");
    const bool is_written =
        stream && scenario_write(launcher->job->training->scenario, NULL, NULL, stream);

    return (stream && fclose(stream) == 0 && is_written) ||
           error_set(error, "cannot write the ranks' scenario: %s", strerror(errno));
}

static bool enter_host(const struct launcher *launcher, size_t host, struct error *error)
{
    const struct network *network = launcher->job->network;
    const uint32_t node = layout_find_node(network->layout, launcher->script->hosts[host]);
    const struct text path = job_file(launcher, text_format("%zu.xml", host).text);
    FILE *stream = fopen(path.text, "we");

    if (stream)
        nccl_topology_write(network->layout, node, launcher->script->gpus_per_host, stream);
    if (!stream || fclose(stream) != 0)
        return error_set(error, "cannot write NCCL's topology: %s", strerror(errno));
    if (!set("NCCL_TOPO_FILE", path.text) ||
        !set("NCCL_HOSTID", layout_fabric_node(network->layout, node)->name))
        return error_no_memory(error);
    return daemons_place_rank(network, node, error);
}

static bool start_rank(struct launcher *launcher, uint32_t number, struct error *error)
{
    const struct nccl_job *job = launcher->job;
    const char *name = launcher->script->name;
    const struct text meet = job_file(launcher, "id");
    const struct text rank = text_format("%u", number);
    const struct text seed = text_format("%" PRIu64, job->training->seed);
    const struct text shared = text_format("%d", training_share_with_children(job->training));
    /* clang-format off */
    const char *const words[] = {
        job->program, "run", "--job", name, "--",
        job->options->gpu_job_path, launcher->scenario_path.text, "--job", name,
        "--rank", rank.text, "--meet", meet.text, "--seed", seed.text, "--shared-state", shared.text, NULL};
    /* clang-format on */

    return program_start(&launcher->ranks[number], "tactus-gpu-job", words, NULL, error);
}

static bool start_ranks(struct launcher *launcher, struct error *error)
{
    const uint32_t gpus = launcher->script->gpus_per_host;

    if (!set_machine(launcher) || !set_tuning(launcher->job->options))
        return error_no_memory(error);
    for (uint32_t rank = 0; rank < job_rank_count(launcher->script); rank++) {
        if ((rank % gpus == 0 && !enter_host(launcher, rank / gpus, error)) ||
            !start_rank(launcher, rank, error))
            return false;
    }
    return true;
}

static bool await_ranks(struct launcher *launcher, struct error *error)
{
    /* It fails once no child is left. */
    for (siginfo_t ended; waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0;) {
        relay_log(launcher);
        if (ended.si_pid == 0) {
            clock_sleep_until(clock_now_ns() + NAP_NS);
            continue;
        }

        uint32_t rank = 0;

        while (launcher->ranks[rank].pid != ended.si_pid)
            rank++;
        if (program_finish(&launcher->ranks[rank], error))
            continue;
        error_prepend(error, "rank %u: ", rank);
        if (!shared_state_of(launcher->job->training)->is_rehearsal)
            return false;
        training_note_failure(launcher->job->training, error);
    }
    return true;
}

bool nccl_job_run(const struct nccl_job *job, struct error *error)
{
    struct launcher launcher = {job, .script = training_script(job->training)};

    launcher.scenario_path = job_file(&launcher, "yaml");
    /* A job that is started again must not meet by its old id. */
    unlink(job_file(&launcher, "id").text);
    return (mount_shared_memory(job, error) && write_scenario(&launcher, error) &&
            open_log(&launcher, error) && start_ranks(&launcher, error) &&
            await_ranks(&launcher, error)) ||
           error_wrap(error, "job \"%s\": ", launcher.script->name);
}

bool nccl_job_check_machine(const struct rank_options *options, struct error *error)
{
    const char *const files[] = {options->gpu_job_path, options->emulator_path};
    const struct text preload = text_format("LD_PRELOAD=%s", options->emulator_path);
    const char *const words[] = {"env", preload.text, options->gpu_job_path, "--help", NULL};
    struct program program;

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (access(files[i], R_OK) != 0)
            return error_set(error,
                             "there is no %s, which is built from source where NCCL and its "
                             "headers are found",
                             basename(files[i]));
    }
    if (strpbrk(options->emulator_path, " :"))
        return error_set(error,
                         "LD_PRELOAD cannot name %s; move it to a path with no space or colon",
                         options->emulator_path);
    return program_start(&program, "tactus-gpu-job", words, NULL, error) &&
           program_finish(&program, error);
}
