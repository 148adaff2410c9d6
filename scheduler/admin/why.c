#include "scheduler/admin/why.h"

#include "analysis/recording/labels.h"
#include "scheduler/admin/job_choice.h"
#include "scheduler/admin/why_redaction.h"
#include "scheduler/recording/attribution_worker.h"
#include "scheduler/recording/search_worker.h"

/* The store's oldest minute may have been cut short. */
#define STORE_REACH_NS (STORE_MAX_WINDOW_NS - 60 * SECOND_NS)

/* If the store has nothing for a time so recent, the recordings have nothing either. */
#define RECENT_NS (60 * SECOND_NS)

struct question {
    const struct admin *admin;
    const char *asker;      /* a tenant, or NULL for an operator */
    struct request request; /* its time is the time of day */
    int64_t skew_ns;        /* what that is beyond the store's steady time */
    bool is_job_known;      /* to the registry or the store */
};

struct outcome {
    bool is_explained;
    bool is_too_soon;
    struct explanation explanation;
    struct error error;
    msgpack_zone *zone;
};

static int64_t origin_ns(const struct journal *journal)
{
    return journal->origin_ns ? journal->origin_ns : journal->started_unix_ns;
}

/* The store counts steady time, and people go by the wall clock. */
static void resolve_time(struct question *question)
{
    const struct journal *journal = question->admin->journal;
    const int64_t now_ns = journal_steady_ns(journal);
    struct request *request = &question->request;

    request->duration_ns =
        clock_earlier(clock_later(request->duration_ns, SECOND_NS), STORE_MAX_WINDOW_NS);
    question->skew_ns = wall_clock_skew_at(&journal->wall_clock, now_ns);
    if (request->ago_ns)
        request->at_unix_ns = clock_later(now_ns - request->ago_ns + question->skew_ns, 1);
    else if (request->at_unix_ns)
        question->skew_ns = wall_clock_skew_showing(&journal->wall_clock, request->at_unix_ns,
                                                    origin_ns(journal), now_ns);
}

static bool knows(const struct admin *admin, const char *name, const char *tenant)
{
    const struct job_key key = job_key_of(name, tenant);
    const struct cluster_job *job;

    if (store_knows(admin->context->options.attribution_worker->store, name, tenant))
        return true;
    if (*tenant)
        return map_get(&admin->registry->jobs, &key, sizeof key) != NULL;
    MAP_FOR_EACH(job, &admin->registry->jobs) {
        if (strcmp(job->key.name, name) == 0)
            return true;
    }
    return false;
}

static bool ask_store(struct question *question, struct outcome *outcome)
{
    const struct admin *admin = question->admin;
    struct attribution_store *store = admin->context->options.attribution_worker->store;
    struct request request = question->request;
    struct error *error = &outcome->error;
    char slurm_name[NAME_BYTES];

    question->is_job_known = knows(admin, request.job, request.tenant);
    if (!question->is_job_known && labels_name_slurm_job(request.job, slurm_name) &&
        knows(admin, slurm_name, request.tenant)) {
        question->is_job_known = true;
        request.job = slurm_name;
    }
    if (request.at_unix_ns)
        request.at_unix_ns = clock_later(request.at_unix_ns - question->skew_ns, 1);
    if (!*request.tenant && !job_choice_check_sole(admin, request.job, NULL, error))
        return false;
    if (question->is_job_known && !store_knows(store, request.job, request.tenant))
        return error_set(
            error,
            "no stall or straggler is known of %s, and none of its collectives has been counted; "
            "a large one over links of known speed counts a few seconds after it ends",
            request.job);
    if (!store_explain(store, &request, outcome->zone, &outcome->explanation, error))
        return false;
    wall_clock_shift(&outcome->explanation, question->skew_ns);
    /* The store may know only an ended job of that name, and not yet the one that is running. */
    return *request.tenant ||
           job_choice_check_sole(admin, request.job, outcome->explanation.tenant, error);
}

static bool may_recordings_know_more(const struct question *question, const struct outcome *live)
{
    const struct journal *journal = question->admin->journal;
    const struct request *request = &question->request;
    const int64_t now_ns = journal_steady_ns(journal);
    const int64_t from_ns = request->at_unix_ns - question->skew_ns - request->duration_ns / 2;

    if (!question->admin->context->options.search_worker || !name_is_valid(request->job) ||
        (*request->tenant && !name_is_valid(request->tenant)))
        return false;
    if (!request->at_unix_ns)
        return !question->is_job_known;
    if (from_ns < clock_later(origin_ns(journal), now_ns - STORE_REACH_NS))
        return true;
    return live->is_explained ? live->explanation.lacks_episodes : from_ns < now_ns - RECENT_NS;
}

/* Where they fail, what the store said stands, if it said anything. */
static void ask_recordings(const struct question *question, struct outcome *outcome)
{
    const struct scheduler_context *context = question->admin->context;
    struct search_answer answer;

    if (!search_worker_ask(context->options.search_worker, question->asker ? question->asker : "",
                           &question->request, &answer)) {
        outcome->is_explained = error_set(&outcome->error, "it is still reading its recordings");
        outcome->is_too_soon = true;
        return;
    }
    if (answer.is_explained) {
        msgpack_zone_free(outcome->zone);
        *outcome = (struct outcome){true, .explanation = answer.explanation, .zone = answer.zone};
        return;
    }
    msgpack_zone_free(answer.zone);
    outcome->error = answer.error;
    if (!answer.is_error_private)
        return;
    log_warning(context->log, "cannot answer `why` from the recordings: %s", answer.error.text);
    if (question->asker)
        error_format(&outcome->error,
                     "it cannot read its recordings; its log tells an operator why");
}

/* A stall's text says how long it has lasted. A straggler's stays that of its costliest time. */
static void refresh_text(const struct admin *admin, struct job_key key, struct health *recorded)
{
    const struct cluster_job *job = map_get(&admin->registry->jobs, &key, sizeof key);
    const struct health present =
        job ? health_watch_describe(admin->health, job) : (struct health){0};

    if (present.cause == recorded->cause && recorded->cost == 0)
        recorded->text = present.text;
}

/* An episode whose next record is not yet overdue is still going on. */
static void bring_up_to_date(const struct admin *admin, struct explanation *explanation)
{
    const struct journal *journal = admin->journal;
    const int64_t steady_ns = journal_steady_ns(journal);
    const int64_t now_ns = steady_ns + wall_clock_skew_at(&journal->wall_clock, steady_ns);

    if (explanation->episode_count == 0)
        return;

    struct explanation_episode *last =
        (struct explanation_episode *)&explanation->episodes[explanation->episode_count - 1];

    if (last->end != EPISODE_CUT_OFF || last->to_unix_ns > now_ns ||
        now_ns - last->to_unix_ns > EPISODE_SILENCE_NS)
        return;
    last->end = EPISODE_ONGOING;
    refresh_text(admin, job_key_of(explanation->job, explanation->tenant), &last->health);
    last->to_unix_ns = now_ns;
    last->health.since_s = clock_seconds(now_ns - last->from_unix_ns);
    if (explanation->collectives == 0)
        explanation->to_unix_ns = now_ns;
}

static bool admit(struct question *question, const msgpack_zone *zone, struct error *error)
{
    struct request *request = &question->request;

    if (!question->admin->context->options.attribution_worker)
        return (*request->tenant || question->asker ||
                job_choice_check_sole(question->admin, request->job, NULL, error)) &&
               error_set(error, "it attributes no slowdowns");
    if (!zone)
        return error_no_memory(error);
    if (question->asker && *request->tenant && strcmp(request->tenant, question->asker) != 0)
        return error_set(error, "it shows only the jobs of tenant %s", question->asker);
    if (question->asker)
        request->tenant = question->asker;
    return true;
}

static void explain(struct question *question, struct outcome *outcome)
{
    if (!admit(question, outcome->zone, &outcome->error))
        return;
    resolve_time(question);
    outcome->is_explained = ask_store(question, outcome);
    if (may_recordings_know_more(question, outcome))
        ask_recordings(question, outcome);
    if (!outcome->is_explained)
        return;
    bring_up_to_date(question->admin, &outcome->explanation);
    if (question->asker)
        why_redact(&outcome->explanation, question->asker);
}

void why_answer(const struct admin *admin, const struct peer *peer, const struct request *request,
                const char *tenant)
{
    const bool is_unsteady = admin->context->stalls.is_unsteady;
    struct question question = {.admin = admin, .asker = tenant, .request = *request};
    struct outcome outcome = {.zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)};

    explain(&question, &outcome);
    outcome.explanation.is_unsteady = is_unsteady;

    const struct reply refusal = {true, outcome.error.text, outcome.is_too_soon, is_unsteady};
    const struct message message =
        outcome.is_explained
            ? (struct message){MESSAGE_EXPLANATION, .as.explanation = outcome.explanation}
            : (struct message){MESSAGE_REPLY, .as.reply = refusal};

    context_send(admin->context, peer, &message);
    msgpack_zone_free(outcome.zone);
}
