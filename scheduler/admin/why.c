#include "scheduler/admin/why.h"

#include "scheduler/admin/job_choice.h"
#include "scheduler/recording/attribution_worker.h"

/* The causes are in the zone of this answer, and so ours to change. */
static void hide_others(struct explanation *explanation, const char *tenant)
{
    struct explanation_cause *causes = (struct explanation_cause *)explanation->causes;

    for (size_t i = 0; i < explanation->cause_count; i++) {
        causes[i].link_count = 0;
        causes[i].more_links = 0;
        if (strcmp(causes[i].tenant, tenant) == 0)
            continue;
        causes[i].job = "";
        causes[i].tenant = "";
    }
}

static bool explain(const struct admin *admin, struct request request, const char *tenant,
                    msgpack_zone *zone, struct explanation *explanation, struct error *error)
{
    const struct attribution_worker *worker = admin->context->options.attribution_worker;

    if (!tenant && !*request.tenant && !job_choice_check_sole(admin, request.job, NULL, error))
        return false;
    if (!worker)
        return error_set(error, "it attributes no slowdowns");
    if (!zone)
        return error_no_memory(error);
    if (tenant && *request.tenant && strcmp(request.tenant, tenant) != 0)
        return error_set(error, "it shows only the jobs of tenant %s", tenant);
    if (tenant)
        request.tenant = tenant;
    if (!store_explain(worker->store, &request, zone, explanation, error))
        return false;
    /* The store may know only an ended job of that name, and not yet the one that is running. */
    if (!*request.tenant && !job_choice_check_sole(admin, request.job, explanation->tenant, error))
        return false;
    if (tenant)
        hide_others(explanation, tenant);
    return true;
}

/* The store counts steady time, and people go by the wall clock. */
static bool explain_by_wall_clock(const struct admin *admin, struct request request,
                                  const char *tenant, msgpack_zone *zone,
                                  struct explanation *explanation, struct error *error)
{
    const struct journal *journal = admin->journal;
    const int64_t now_ns = journal_steady_ns(admin->journal);
    int64_t skew_ns = wall_clock_skew_at(&journal->wall_clock, now_ns);

    if (request.ago_ns) {
        request.at_unix_ns = clock_later(now_ns - request.ago_ns, 1);
    } else if (request.at_unix_ns) {
        skew_ns = wall_clock_skew_showing(
            &journal->wall_clock, request.at_unix_ns,
            journal->origin_ns ? journal->origin_ns : journal->started_unix_ns, now_ns);
        request.at_unix_ns = clock_later(request.at_unix_ns - skew_ns, 1);
    }
    if (!explain(admin, request, tenant, zone, explanation, error))
        return false;
    explanation->from_unix_ns = clock_later(explanation->from_unix_ns + skew_ns, 0);
    explanation->to_unix_ns = clock_later(explanation->to_unix_ns + skew_ns, 0);
    return true;
}

void why_answer(const struct admin *admin, const struct peer *peer, const struct request *request,
                const char *tenant)
{
    const bool is_unsteady = admin->context->stalls.is_unsteady;
    struct message message = {.type = MESSAGE_EXPLANATION};
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct error error;

    if (explain_by_wall_clock(admin, *request, tenant, zone, &message.as.explanation, &error))
        message.as.explanation.is_unsteady = is_unsteady;
    else
        message = (struct message){
            MESSAGE_REPLY,
            .as.reply = {.refused = true, .text = error.text, .is_unsteady = is_unsteady}};
    context_send(admin->context, peer, &message);
    msgpack_zone_free(zone);
}
