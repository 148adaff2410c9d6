/* `tactus ctl` */
#include "cli/ctl_trial.h"
#include "cli/service.h"
#include "cli/tenant_name.h"
#include "common/base/clock.h"
#include "common/base/units.h"
#include "common/rpc/control.h"

/* A lower limit is more likely a typing mistake than intended. */
#define MIN_LIMIT_BPS 1e6

/* Counts reach the scheduler up to half a second late, which must not be most of a period. */
#define MIN_PERIOD_NS SECOND_NS

static bool parse_limit(const char *word, uint64_t *rate_bps, struct error *error)
{
    double bps;

    if (strcmp(word, "off") == 0)
        return true;
    if (!units_parse_rate(word, &bps, error))
        return false;
    *rate_bps = (uint64_t)bps;
    return bps >= MIN_LIMIT_BPS ||
           error_set(error, "%s would all but stop the job; give at least 1Mbps, or off", word);
}

static bool parse_request(const struct operands *operands, struct request *request,
                          struct error *error)
{
    char **words = operands->words;

    if (operands->count == 3 && strcmp(words[0], "limit") == 0) {
        *request = (struct request){.command = REQUEST_LIMIT, .job = words[1]};
        return parse_limit(words[2], &request->rate_bps, error);
    }
    if ((operands->count == 2 || operands->count == 3) && strcmp(words[0], "mode") == 0) {
        *request = (struct request){.command = REQUEST_MODE, .job = words[2]};
        /* An unset variable in a script must not switch the whole cluster. */
        if (request->job && !*request->job)
            return error_set(error, "the job's name is empty");
        return mode_setting_from_name(words[1], &request->mode, error);
    }
    return error_set(error, "say `limit JOB RATE|off`, `mode MODE [JOB]` or `trial`");
}

static bool parse_tenant(const char *word, char tenant[NAME_BYTES], struct request *request,
                         struct error *error)
{
    if (!request->job)
        return error_set(error, "it says whose job is meant, so name a job");
    request->tenant = tenant;
    return tenant_name_parse(word, tenant, error);
}

static bool parse_trial(const char *duration, const char *turn, struct trial_options *trial,
                        struct error *error)
{
    if (!units_parse_time(duration ? duration : "10min", &trial->duration_ns, error))
        return error_wrap(error, "--duration: ");
    if (!units_parse_time(turn ? turn : "15s", &trial->period_ns, error))
        return error_wrap(error, "--turn: ");
    if (trial->period_ns < MIN_PERIOD_NS)
        return error_set(error, "--turn must be at least 1s");
    return trial->duration_ns / 4 >= trial->period_ns ||
           error_set(error, "--duration must be at least four times --turn");
}

static bool tell(struct control *control, const struct request *request, struct error *error)
{
    const char *remark;

    if (!control_tell(control, request, &remark, error))
        return false;
    if (*remark)
        fprintf(stderr, "tactus: %s\n", remark);
    return true;
}

static int run_ctl(const struct command *command, int argc, char **argv)
{
    const char *endpoint = NULL;
    const char *keys = NULL;
    const char *tenant = NULL;
    const char *duration = NULL;
    const char *turn = NULL;
    const char *as_json = NULL;
    const struct flag flags[] = {
        SCHEDULER_FLAG(endpoint),
        KEYS_FLAG(keys),
        {"tenant", "USER", "whose job, where its name does not tell; or k8s:NAMESPACE", &tenant},
        {"duration", "TIME", "of a trial (default 10min)", &duration},
        {"turn", "TIME", "mean time with orders on, or off; many iterations (default 15s)", &turn},
        {"json", NULL, "print its result as one JSON object", &as_json},
        {0},
    };
    struct operands operands;
    char tenant_name[NAME_BYTES];
    struct request request = {0};
    struct error error;

    command_parse(command, flags, argc, argv, &operands);

    const bool is_trial = operands.count == 1 && strcmp(operands.words[0], "trial") == 0;
    struct trial_options trial = {.as_json = as_json};

    if (!(is_trial ? parse_trial(duration, turn, &trial, &error)
                   : parse_request(&operands, &request, &error)))
        return command_wrong_call(command, "%s", error.text);
    if (tenant && !parse_tenant(tenant, tenant_name, &request, &error))
        return command_wrong_call(command, "--tenant: %s", error.text);
    if (!is_trial && (duration || turn || as_json))
        return command_wrong_call(command, "--duration, --turn and --json are for `trial`");

    const int stop_fd = is_trial ? service_prepare(false, &error) : 0;
    struct control *control =
        stop_fd >= 0 ? control_open(service_endpoint(command, endpoint), keys, &error) : NULL;
    const bool is_done = control && (is_trial ? ctl_trial(control, &trial, stop_fd, &error)
                                              : tell(control, &request, &error));

    control_close(control);
    return is_done ? EXIT_SUCCESS : command_failed(&error);
}

const struct command ctl_command = {
    .name = "ctl",
    .usage = "--scheduler ENDPOINT limit JOB RATE|off | mode MODE [JOB] | trial",
    .summary = "Cap a job's traffic, switch modes, or measure what coordination gains",
    .details =
        "  limit JOB RATE|off   cap what the job sends from each of its hosts, such as 100Gbps\n"
        "  mode MODE [JOB]      observe, shadow, active or default, for the cluster or one job\n"
        "  trial                A/B test: switch orders on and off, and report each job's gain",
    .run = run_ctl,
};
