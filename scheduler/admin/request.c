#include "scheduler/admin/request.h"

#include "common/base/clock.h"
#include "common/base/units.h"
#include "scheduler/admin/job_choice.h"
#include "scheduler/admin/query.h"
#include "scheduler/admin/settings_sync.h"
#include "scheduler/admin/why.h"
#include "scheduler/core/access.h"
#include "scheduler/recording/journal.h"

/* A trial whose command has been killed leaves the cluster in its mode for no longer than this. */
#define MAX_AB_TEST_PERIOD_NS (60 * SECOND_NS)

static int64_t next_stamp_ns(const struct cluster *cluster)
{
    return settings_next_stamp_ns(&cluster->settings, journal_steady_ns(cluster));
}

static struct error name_subject(const struct job_key *job)
{
    struct error subject = {"the cluster"};

    if (job->tenant[0])
        error_format(&subject, "job %s of tenant %s", job->name, job->tenant);
    else if (job->name[0])
        error_format(&subject, "every job named %s", job->name);
    return subject;
}

/* These leave the reason for a refusal, or else a remark, in `text`. */
static bool store(struct cluster *cluster, const struct request *request, const struct job_key *key,
                  struct ctl_setting setting, struct error *text)
{
    const struct cluster_job *job = map_get(&cluster->jobs, key, sizeof *key);

    setting.job = key->name;
    setting.tenant = "";
    if (job_choice_lifts_shared(cluster, request, &setting))
        settings_sync_store(cluster, &setting, text);
    else if (key->name[0] && (!key->tenant[0] || strcmp(key->tenant, SETTINGS_FIRST_TENANT) == 0))
        error_format(text, "no job named %s is running%s", key->name,
                     settings_is_set(&setting)
                         ? "; the setting waits for the first, whoever starts it (or give --tenant)"
                         : "");
    else if (key->tenant[0] && !(job && cluster_job_runs(job)))
        error_format(text, "no job named %s is running for tenant %s%s", key->name, key->tenant,
                     settings_is_set(&setting) ? "; the setting waits for one" : "");
    setting.tenant = key->tenant;
    return settings_sync_store(cluster, &setting, text) ||
           error_set(text, "it has no room for the settings of another job; lift some");
}

static bool set_limit(struct cluster *cluster, const struct request *request, struct error *text)
{
    const struct ctl_setting setting = {.limit_bps = request->rate_bps,
                                        .limit_stamp_ns = next_stamp_ns(cluster)};
    struct job_key job;

    if (!*request->job)
        return error_set(text, "a limit needs a job's name");
    if (!job_choice_for_setting(cluster, request, &setting, &job, text) ||
        !store(cluster, request, &job, setting, text))
        return false;
    if (!*text->text && settings_limit_bps(&cluster->settings, &job) != request->rate_bps)
        error_format(text, "the limit waits for the job's mode to be active");
    log_info(cluster->options.log, "the limit of %s is %s", name_subject(&job).text,
             request->rate_bps == 0 ? "off" : units_rate((double)request->rate_bps).text);
    return true;
}

static bool set_mode(struct cluster *cluster, const struct request *request, struct error *text)
{
    struct ctl_setting setting = {.mode = request->mode,
                                  .started_mode = cluster->settings.started_mode,
                                  .mode_stamp_ns = next_stamp_ns(cluster)};
    struct job_key job = {0};

    if ((*request->job || *request->tenant) &&
        !job_choice_for_setting(cluster, request, &setting, &job, text))
        return false;
    if (!*request->job)
        cluster->settings.ab_test_mode = MODE_UNSET;
    if (!store(cluster, request, &job, setting, text))
        return false;
    log_info(cluster->options.log, "the mode of %s is %s", name_subject(&job).text,
             mode_name(request->mode));
    return true;
}

/* A trial's first turn starts it, and each later one needs it to be going still. */
static bool set_ab_test(struct cluster *cluster, const struct request *request, struct error *text)
{
    const bool is_going = cluster->settings.ab_test_mode != MODE_UNSET;
    const enum mode mode = request->mode;

    if (mode != MODE_UNSET && is_going != request->continues)
        return error_set(text, is_going
                                   ? "another trial is under way"
                                   : "the trial has been ended, by a change of mode or a restart");
    cluster->ab_test_ends_ns =
        cluster->now_ns + clock_earlier(request->duration_ns, MAX_AB_TEST_PERIOD_NS);
    if (mode != cluster->settings.ab_test_mode) {
        cluster->settings.ab_test_mode = mode;
        settings_sync_apply(cluster);
        log_info(cluster->options.log, "a trial sets the mode to %s", mode_name(request->mode));
    }
    return true;
}

void request_expire_ab_test(struct cluster *cluster)
{
    if (cluster->settings.ab_test_mode == MODE_UNSET || cluster->now_ns < cluster->ab_test_ends_ns)
        return;
    cluster->settings.ab_test_mode = MODE_UNSET;
    settings_sync_apply(cluster);
    log_info(cluster->options.log, "a trial has been abandoned; the modes are as before it");
}

static void send_reply(struct cluster *cluster, const struct peer *peer,
                       const struct message *message)
{
    if (!cluster->options.send(cluster->options.context, peer, message))
        cluster->dropped_messages++;
}

void request_answer(struct cluster *cluster, const struct peer *peer, const struct request *request)
{
    struct error text = {""};
    bool is_done = true;

    switch (request->command) {
    case REQUEST_STATUS:
        query_begin(cluster, peer, request);
        return;
    case REQUEST_WHY:
        why_answer(cluster, peer, request, access_sees_all(peer) ? NULL : peer->identity.name);
        return;
    case REQUEST_LIMIT:
        is_done = set_limit(cluster, request, &text);
        break;
    case REQUEST_MODE:
        is_done = set_mode(cluster, request, &text);
        break;
    case REQUEST_AB_TEST:
        is_done = set_ab_test(cluster, request, &text);
        break;
    default:
        break;
    }

    const struct reply reply = {.refused = !is_done,
                                .text = text.text,
                                .is_too_soon =
                                    !is_done && job_choice_is_too_soon(cluster, request)};

    send_reply(cluster, peer, &(struct message){MESSAGE_REPLY, .as.reply = reply});
}
