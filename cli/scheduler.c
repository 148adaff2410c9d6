/* `tactus scheduler` */
#include "cli/config_file.h"
#include "cli/input_flags.h"
#include "cli/service.h"
#include "cli/tenant_name.h"
#include "common/base/claim.h"
#include "common/base/clock.h"
#include "common/base/units.h"
#include "engine/policy/policy.h"
#include "engine/registry.h"
#include "scheduler/daemon.h"
#include "scheduler/metrics/monitor.h"
#include "scheduler/recording/attribution_worker.h"

#define MAX_WEIGHTS 1024
#define MAX_METRICS_JOBS 100000

/* A file must hold the fabric and something more. */
#define MIN_RECORD_BYTES 4096

struct words {
    const struct words *typed; /* those of the command line alone */
    const char *config;
    const char *listen;
    struct input_flags input;
    const char *scrape;
    const char *policy;
    const char *mode;
    const char *aim;
    const char *weights;
    const char *control_delay;
    const char *record;
    const char *record_size;
    const char *state;
    const char *http;
    const char *metrics_jobs;
    const char *metrics_token;
    const char *keys;
    const char *insecure;
};

struct setup {
    struct scheduler_options options;
    struct tenant_weight weights[MAX_WEIGHTS];
    uint64_t record_bytes;
    uint64_t metrics_jobs;
    struct inputs_options inputs;
    struct topology_taken taken;
    struct keyring keyring;
};

static bool parse_weight(char *item, struct tenant_weight *weights, size_t index,
                         struct error *error)
{
    struct tenant_weight *weight = &weights[index];
    const char *tenant = strsep(&item, "=");
    char *end;

    if (!item)
        return error_set(error, "\"%s\" has no weight; write USER=NUMBER", tenant);
    if (!tenant_name_parse(tenant, weight->tenant, error))
        return false;
    for (size_t i = 0; i < index; i++) {
        if (strcmp(weights[i].tenant, weight->tenant) == 0)
            return error_set(error, "tenant %s is given twice", tenant);
    }
    weight->weight = strtod(item, &end);
    return (*end == '\0' && weight->weight >= 0.001 && weight->weight <= 1000) ||
           error_set(error, "\"%s\" is not a number from 0.001 to 1000", item);
}

static bool parse_weights(const char *text, struct setup *setup, struct error *error)
{
    size_t *count = &setup->options.weight_count;
    char *copy = strdup(text);
    bool is_sound = copy || error_no_memory(error);

    setup->options.weights = setup->weights;
    for (char *rest = copy; is_sound && rest; ++*count) {
        is_sound = *count < MAX_WEIGHTS
                       ? parse_weight(strsep(&rest, ","), setup->weights, *count, error)
                       : error_set(error, "at most %d can be given", MAX_WEIGHTS);
    }
    free(copy);
    return is_sound;
}

static const char *or_default(const char *word, const char *otherwise)
{
    return word ? word : otherwise;
}

static bool parse_engine(const struct words *words, struct engine_options *engine,
                         struct error *error)
{
    engine->policy = policy_find(or_default(words->policy, "tactus"), error);
    if (!engine->policy)
        return error_wrap(error, "--policy: ");
    if (engine->policy->needs_oracle)
        return error_set(error,
                         "--policy: %s must be told the future, so it runs only in `tactus sim`",
                         words->policy);
    if (!engine_aim_from_name(or_default(words->aim, "slowdown"), &engine->aim, error))
        return error_wrap(error, "--aim: ");
    if (!units_parse_time(or_default(words->control_delay, "200us"), &engine->control_delay_ns,
                          error))
        return error_wrap(error, "--control-delay: ");
    return engine->control_delay_ns <= 50 * MILLISECOND_NS ||
           error_set(error, "--control-delay: it must be at most 50ms, which is half a lease");
}

static bool parse_feeds(const struct words *words, struct inputs_options *inputs,
                        struct error *error)
{
    struct import_options input;

    if (!input_flags_parse(&input, &words->input, error))
        return false;
    inputs->fabric_path = input.fabric_path;
    inputs->topology = input.topology;
    inputs->scrape = words->scrape;
    if (!inputs->fabric_path && (words->input.nics || words->input.rails))
        return error_set(error, "--%s: it describes the hosts of a topology; give --fabric too",
                         words->input.nics ? "nics" : "rails");
    return !inputs->scrape || inputs->fabric_path ||
           error_set(error, "--scrape needs --fabric, to say which switches there are");
}

/* An error about a value begins with its flag, for config_blame(). */
static bool parse(const struct words *words, struct setup *setup, struct error *error)
{
    if (!words->listen)
        return error_set(error, "give --listen ENDPOINT, such as tcp://127.0.0.1:7400");
    if (!channel_check_endpoint(words->listen, error))
        return error_wrap(error, "--listen: ");
    if (words->keys && words->insecure)
        return error_set(error, "--insecure: it is for a scheduler without --keys");
    if (!mode_from_name(or_default(words->mode, "active"), &setup->options.mode, error))
        return error_wrap(error, "--mode: ");
    if (!parse_engine(words, &setup->options.engine, error) ||
        !parse_feeds(words, &setup->inputs, error))
        return false;
    if (words->weights && !parse_weights(words->weights, setup, error))
        return error_wrap(error, "--weights: ");
    if (!units_parse_bytes(or_default(words->record_size, "1GB"), &setup->record_bytes, error))
        return error_wrap(error, "--record-size: ");
    if (words->http && !monitor_check_address(words->http, error))
        return error_wrap(error, "--http: ");
    if (words->metrics_token && !words->http)
        return error_set(error, "--metrics-token: it is for /metrics; give --http too");
    if (!units_parse_count(or_default(words->metrics_jobs, "256"), 0, MAX_METRICS_JOBS,
                           &setup->metrics_jobs, error))
        return error_wrap(error, "--metrics-jobs: ");
    if (!claim_file("--record", words->record, NULL, error) ||
        !claim_file("--state", words->state, NULL, error))
        return false;
    setup->options.settings_path = words->state;
    return setup->record_bytes >= MIN_RECORD_BYTES ||
           error_set(error, "--record-size: it must be at least %dB", MIN_RECORD_BYTES);
}

static bool start_threads(const struct words *words, struct setup *setup, struct error *error)
{
    struct scheduler_options *options = &setup->options;

    if (words->http) {
        const struct monitor_options monitor = {.address = words->http,
                                                .max_jobs = setup->metrics_jobs,
                                                .token_path = words->metrics_token,
                                                .hides_jobs = words->keys != NULL,
                                                .tells_users_apart = !words->insecure};

        options->monitor = monitor_start(&monitor, options->log, error);
        if (!options->monitor)
            return false;
    }
    if (words->record) {
        options->recorder = recorder_open(words->record, setup->record_bytes, options->log, error);
        if (!options->recorder)
            return false;
    }
    options->attribution_worker = attribution_worker_start(error);
    return options->attribution_worker != NULL;
}

static bool have_effect(const struct words *some, const struct words *all, struct setup *setup,
                        struct error *error)
{
    if (some->record_size && !all->record)
        return error_set(error, "--record-size has no effect without --record");
    if (some->metrics_jobs && !all->http)
        return error_set(error, "--metrics-jobs has no effect without --http");
    return input_flags_check_effect(&some->input, all->input.fabric, &setup->taken, error);
}

/* A config file that an earlier release took must still open, so its keys are only reported. */
static bool check_effect(const struct words *words, struct setup *setup, struct error *error)
{
    if (!have_effect(words->typed, words, setup, error))
        return false;
    if (!have_effect(words, words, setup, error))
        log_warning(setup->options.log, "%s: %s", words->config, error->text);
    return true;
}

static bool serve(const struct words *words, struct setup *setup, struct error *error)
{
    struct scheduler_options *options = &setup->options;

    if (!words->keys && !words->insecure && !channel_is_local(words->listen))
        return error_set(error,
                         "whoever can reach %s could pace any job; add --keys DIR, from `tactus "
                         "keygen DIR`, or --insecure on a network that you trust",
                         words->listen);
    if (words->keys && !keyring_open(&setup->keyring, words->keys, options->log, error))
        return false;

    const int signal_fd = service_prepare(true, error);
    struct inputs *inputs = signal_fd >= 0 ? inputs_open(&setup->inputs, error) : NULL;
    const bool has_served = inputs && check_effect(words, setup, error) &&
                            start_threads(words, setup, error) &&
                            daemon_run(words->listen, words->keys ? &setup->keyring : NULL,
                                       words->insecure != NULL, options, inputs, signal_fd, error);

    inputs_close(inputs);
    return has_served;
}

static int start(const struct command *command, const struct words *words,
                 const struct config_file *config)
{
    /* Static, because a recorder that is stuck on its disk outlives this function. */
    static struct log log;
    static struct setup setup;
    struct error error;

    if (!parse(words, &setup, &error))
        return config_file_blame(config, &error) ? command_failed(&error)
                                                 : command_wrong_call(command, "%s", error.text);
    log.stream = stderr;
    setup.options.log = &log;
    setup.inputs.log = &log;
    setup.inputs.topology.taken = &setup.taken;

    const bool has_served = serve(words, &setup, &error);

    monitor_stop(setup.options.monitor);
    attribution_worker_stop(setup.options.attribution_worker);
    keyring_close(&setup.keyring);
    recorder_close(setup.options.recorder);
    return has_served ? EXIT_SUCCESS : command_failed(&error);
}

static int run_scheduler(const struct command *command, int argc, char **argv)
{
    struct words words = {0};
    const struct flag flags[] = {
        {"config", "FILE", "YAML whose keys are these flags; flags given here win", &words.config},
        {"listen", "ENDPOINT", "such as tcp://127.0.0.1:7400 or ipc:///run/tactus/scheduler",
         &words.listen},
        {"fabric", "FILE", "the topology, read again at SIGHUP (default: one switch)",
         &words.input.fabric},
        TOPOLOGY_FLAGS(words.input),
        {"scrape", "URL|FILE", "an exporter of switches' counters, or a list of them",
         &words.scrape},
        {"policy", "NAME", "default tactus; fair gives no orders", &words.policy},
        {"mode", "MODE", "observe, shadow (works out orders, sends none) or active (default)",
         &words.mode},
        {"aim", "slowdown|throughput", "favour the mean over jobs (default), or over GPUs",
         &words.aim},
        {"weights", "USER=N,...", "tenants' weights (default 1)", &words.weights},
        {"control-delay", "TIME", "from an event to its order being in force (default 200us)",
         &words.control_delay},
        {"record", "FILE", "append what happens, for `tactus why`, `sim` and `inspect`",
         &words.record},
        {"record-size", "SIZE", "start a new file at this size (default 1GB)", &words.record_size},
        {"http", "HOST:PORT", "serve /metrics and /healthz; with --keys, they name no job",
         &words.http},
        {"metrics-jobs", "N", "name at most so many jobs in /metrics (default 256)",
         &words.metrics_jobs},
        {"metrics-token", "FILE", "name jobs only to clients that send this bearer token",
         &words.metrics_token},
        {"state", "FILE", "keep what `tactus ctl` sets, even while no agent runs", &words.state},
        {"keys", "DIR", "from `tactus keygen`; its list is read again at SIGHUP", &words.keys},
        {"insecure", NULL, "with no keys, trust every local user, and allow any endpoint",
         &words.insecure},
        {0},
    };
    struct config_file config = {0};
    struct error error;

    command_parse(command, flags, argc, argv, NULL);

    const struct words typed = words;

    words.typed = &typed;

    const bool is_read = !words.config || config_file_read(&config, words.config, flags, &error);
    const int status = is_read ? start(command, &words, &config) : command_failed(&error);

    config_file_clear(&config);
    return status;
}

const struct command scheduler_command = {
    .name = "scheduler",
    .usage = "--listen ENDPOINT [FLAGS]",
    .summary = "Stagger the collectives of a cluster's jobs",
    .run = run_scheduler,
};
