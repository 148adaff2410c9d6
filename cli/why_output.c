#include "cli/why_output.h"

#include "analysis/attribution/episodes.h"
#include "cli/health_output.h"
#include "cli/timestamp.h"
#include "cli/why_episodes.h"
#include "common/base/units.h"
#include "common/json/json.h"
#include "common/wire/cause.h"

#include <inttypes.h>
#include <math.h>

/* The network is the cause if it cost at least this part of the time in question. */
#define NOTICEABLE 0.03

/* The text is for a person, and leaves out what cost less than this part of the whole loss. */
#define WORTH_A_LINE 0.02
#define MAX_LINES 8

struct totals {
    double window_s;
    double took_s;
    double network_s;
    double guessed_s; /* of that */
};

static struct totals add_up(const struct explanation *explanation)
{
    struct totals totals = {clock_seconds(explanation->to_unix_ns - explanation->from_unix_ns),
                            explanation->solo_s, 0, 0};

    for (size_t i = 0; i < explanation->cause_count; i++) {
        const struct explanation_cause *cause = &explanation->causes[i];

        totals.took_s += cause->lost_s;
        if (!cause_is_network(cause->cause))
            continue;
        totals.network_s += cause->lost_s;
        totals.guessed_s += cause->is_guess ? cause->lost_s : 0;
    }
    return totals;
}

enum answer {
    ANSWER_NO,
    ANSWER_PERHAPS,
    ANSWER_YES
};

static enum answer judge_losses(const struct totals *totals)
{
    if (totals->network_s < NOTICEABLE * totals->window_s)
        return ANSWER_NO;
    return totals->network_s - totals->guessed_s < NOTICEABLE * totals->window_s ? ANSWER_PERHAPS
                                                                                 : ANSWER_YES;
}

/* A collective that never ends is in no total, so the job's health has the last word. */
static enum answer is_network_the_cause(const struct explanation *explanation,
                                        const struct totals *totals)
{
    const bool has_losses = explanation->collectives > 0;
    enum answer answer = has_losses ? judge_losses(totals) : ANSWER_NO;

    for (size_t i = 0; i < explanation->episode_count; i++) {
        const enum health_cause cause = explanation->episodes[i].health.cause;

        if (explanation->episodes[i].to_unix_ns < explanation->from_unix_ns)
            continue;
        if (health_blames_network(cause) ||
            (!has_losses && (cause == HEALTH_NEIGHBOUR || cause == HEALTH_PACING)))
            return ANSWER_YES;
        if (cause == HEALTH_UNEXPLAINED && answer == ANSWER_NO)
            answer = ANSWER_PERHAPS;
    }
    return answer;
}

static void write_links(const struct explanation_cause *cause, const char *conjunction,
                        FILE *stream)
{
    if (cause->link_count == 0)
        fputs("a link that it uses", stream);
    for (size_t i = 0; i < cause->link_count; i++) {
        if (i > 0 && i + 1 == cause->link_count && cause->more_links == 0)
            fprintf(stream, " %s ", conjunction);
        else
            fputs(i > 0 ? ", " : "", stream);
        fputs(cause->links[i].name, stream);
    }
    if (cause->more_links > 0)
        fprintf(stream, " %s %" PRIu32 " more", conjunction, cause->more_links);
}

static void write_rate(const char *before, double bps, FILE *stream)
{
    if (bps > 0)
        fprintf(stream, "%s%s", before, units_rate(bps).text);
}

static void write_contender(const struct explanation_cause *cause, FILE *stream)
{
    const bool is_transfer = cause->cause == CAUSE_TRANSFER;

    if (!*cause->job) {
        fprintf(stream, "Other %s %s sending over its links", is_transfer ? "transfers" : "jobs",
                cause->is_guess ? "may have been" : "were");
        return;
    }
    fprintf(stream, "%s %s (tenant %s)", is_transfer ? "A transfer of job" : "Job", cause->job,
            cause->tenant);
    fputs(cause->is_guess ? " may have been routed by ECMP over " : " was sending over ", stream);
    write_links(cause, cause->is_guess ? "or" : "and", stream);
}

static void write_slow_link(const struct explanation_cause *cause, FILE *stream)
{
    const bool is_down = cause->rate_bps == 0 && cause->nominal_bps > 0;

    fputs(is_down ? "A link was down: " : "A link was degraded: ", stream);
    write_links(cause, "or", stream);
    if (is_down)
        return;
    write_rate(" ran at ", cause->rate_bps, stream);
    write_rate(" instead of ", cause->nominal_bps, stream);
}

static void write_suspect(const struct explanation_cause *cause, FILE *stream)
{
    if (!cause->is_guess) {
        fputs("Its sends were slow or stuck on ", stream);
        write_links(cause, "or", stream);
        return;
    }
    fputs(
        "No collective, transfer or background traffic accounts for this. A link may be degraded: ",
        stream);
    write_links(cause, "or", stream);
    write_rate(" carried only ", cause->rate_bps, stream);
    write_rate(" of ", cause->nominal_bps, stream);
    fputs(". A slow host, or traffic that no counter shows, would look the same", stream);
}

static bool names_the_ranks(const struct health *health, const struct explanation_cause *cause)
{
    bool is_same = health->rank_count == cause->rank_count && !health_blames_network(health->cause);

    for (size_t i = 0; is_same && i < cause->rank_count; i++)
        is_same = health->ranks[i].rank == cause->ranks[i].rank;
    return is_same;
}

/* What the episodes in the window say that the cause's ranks did. */
static const char *describe_ranks(const struct explanation *explanation,
                                  const struct explanation_cause *cause)
{
    const bool is_one = cause->rank_count == 1;
    unsigned found = 0; /* a bit for each health_cause */

    for (size_t i = 0; i < explanation->episode_count; i++) {
        const struct explanation_episode *episode = &explanation->episodes[i];

        if (episode->to_unix_ns >= explanation->from_unix_ns - EPISODES_AFTERMATH_NS &&
            episode->from_unix_ns < explanation->to_unix_ns &&
            names_the_ranks(&episode->health, cause))
            found |= 1U << episode->health.cause;
    }
    if (found == 0 || found == 1U << HEALTH_LATE_RANK)
        return is_one ? "was late to its collectives" : "were late to its collectives";
    if (found == 1U << HEALTH_STOPPED)
        return is_one ? "was stopped" : "were stopped";
    if (found == 1U << HEALTH_GONE)
        return "had exited";
    return found & 1U << HEALTH_LATE_RANK ? "slowed and stalled the job" : "stalled the job";
}

static void write_late_ranks(const struct explanation *explanation,
                             const struct explanation_cause *cause, FILE *stream)
{
    if (cause->rank_count == 0) {
        fprintf(stream, "Its other hosts waited for %s, which was late to its collectives",
                *cause->host ? cause->host : "one");
        return;
    }
    fputs("Its other ranks waited for ", stream);
    for (size_t i = 0; i < cause->rank_count; i++) {
        if (i > 0)
            fputs(i + 1 < cause->rank_count ? ", " : " and ", stream);
        fprintf(stream, "rank %" PRIu32 "%s%s", cause->ranks[i].rank,
                *cause->ranks[i].host ? " on " : "", cause->ranks[i].host);
    }
    fprintf(stream, ", which %s", describe_ranks(explanation, cause));
}

static void write_cause(const struct explanation *explanation,
                        const struct explanation_cause *cause, FILE *stream)
{
    switch (cause->cause) {
    case CAUSE_JOB:
    case CAUSE_TRANSFER:
        write_contender(cause, stream);
        break;
    case CAUSE_BACKGROUND:
        fputs("Background traffic, which is no known job's,", stream);
        write_rate(" took ", cause->rate_bps, stream);
        fputs(cause->rate_bps > 0 ? " of " : " took part of ", stream);
        write_links(cause, "and", stream);
        break;
    case CAUSE_DEGRADED:
        write_slow_link(cause, stream);
        break;
    case CAUSE_SUSPECT:
        write_suspect(cause, stream);
        break;
    case CAUSE_LIMIT:
        fputs("An operator had limited it", stream);
        write_rate(" to ", cause->rate_bps, stream);
        break;
    case CAUSE_PACING:
        fputs("Tactus held it for longer than other collectives and transfers are known to have "
              "needed",
              stream);
        break;
    case CAUSE_OWN:
        fputs("Its own collectives met each other on ", stream);
        write_links(cause, "and", stream);
        break;
    case CAUSE_LATE_RANK:
        write_late_ranks(explanation, cause, stream);
        break;
    default:
        fputs("Unexplained: latency, start-up, or hosts that could not fill the links", stream);
    }
}

static void write_summary(const struct totals *totals, enum answer answer, FILE *stream)
{
    if (answer != ANSWER_NO && judge_losses(totals) == ANSWER_NO) {
        fprintf(stream,
                "The network %s an episode above, but cost these collectives only %.1f%% of those "
                "%s.\n",
                answer == ANSWER_YES ? "caused" : "may have caused",
                100 * totals->network_s / totals->window_s, units_time(totals->window_s).text);
        return;
    }
    if (answer != ANSWER_NO) {
        fprintf(stream, "The network %s it %s of those %s.\n",
                answer == ANSWER_YES ? "cost" : "may have cost", units_time(totals->network_s).text,
                units_time(totals->window_s).text);
        return;
    }
    fprintf(stream, "The network was not the cause: it cost %.1f%% of those %s.",
            100 * totals->network_s / totals->window_s, units_time(totals->window_s).text);
    if (totals->took_s < totals->window_s)
        fprintf(stream, " The job spent %.0f%% of them outside collectives.",
                100 * (1 - totals->took_s / totals->window_s));
    fputc('\n', stream);
}

static void write_losses(const struct explanation *explanation, FILE *stream)
{
    const struct totals totals = add_up(explanation);
    const double min_s =
        fmax(WORTH_A_LINE * (totals.took_s - explanation->solo_s), totals.window_s / 1000);
    double rest_s = 0;

    fprintf(stream, "Its %" PRIu64 " collective%s took %s, against %s on idle links.\n",
            explanation->collectives, explanation->collectives == 1 ? "" : "s",
            units_time(totals.took_s).text, units_time(explanation->solo_s).text);
    write_summary(&totals, is_network_the_cause(explanation, &totals), stream);
    for (size_t i = 0; i < explanation->cause_count; i++) {
        const struct explanation_cause *cause = &explanation->causes[i];

        if (i >= MAX_LINES || cause->lost_s < min_s) {
            rest_s += cause->lost_s;
            continue;
        }
        fprintf(stream, "%s%9s  ", i == 0 ? "\n" : "", units_time(cause->lost_s).text);
        write_cause(explanation, cause, stream);
        fputs(".\n", stream);
    }
    if (rest_s >= min_s)
        fprintf(stream, "%9s  Smaller causes, which --json lists.\n", units_time(rest_s).text);
}

void why_write_text(const struct explanation *explanation, FILE *stream)
{
    const bool has_episodes = explanation->episode_count > 0;

    fprintf(stream, "Job %s (tenant %s)%s", explanation->job, explanation->tenant,
            has_episodes ? ".\n" : "");
    why_write_episodes(explanation, stream);
    if (explanation->collectives == 0)
        return;
    fprintf(stream, "%s %s to %s%c\n", has_episodes ? "\nFrom" : ", from",
            timestamp_format(explanation->from_unix_ns, true).text,
            timestamp_format(explanation->to_unix_ns, false).text, has_episodes ? ':' : '.');
    write_losses(explanation, stream);
}

static void cause_as_json(struct json *json, const struct explanation_cause *cause)
{
    const bool has_rate =
        cause->rate_bps > 0 || (cause->nominal_bps > 0 && cause->cause == CAUSE_DEGRADED);

    json_open_object(json, NULL);
    json_string(json, "cause", cause_name(cause->cause));
    json_number(json, "lost_s", cause->lost_s);
    json_bool(json, "guess", cause->is_guess);
    json_text(json, "job", cause->job);
    json_text(json, "tenant", cause->tenant);
    json_text(json, "host", cause->host);
    json_open_array(json, "ranks");
    for (size_t i = 0; i < cause->rank_count; i++)
        health_write_rank_json(json, NULL, &cause->ranks[i]);
    json_close_array(json);
    json_open_array(json, "links");
    for (size_t i = 0; i < cause->link_count; i++)
        json_string(json, NULL, cause->links[i].name);
    json_close_array(json);
    json_count(json, "more_links", cause->more_links);
    json_number(json, "rate_bps", has_rate ? cause->rate_bps : NAN);
    json_number(json, "nominal_bps", cause->nominal_bps > 0 ? cause->nominal_bps : NAN);
    json_close_object(json);
}

bool why_write_json(const struct explanation *explanation, FILE *stream, struct error *error)
{
    static const char *const answers[] = {"no", "perhaps", "yes"};
    const struct totals totals = add_up(explanation);
    struct json json;

    json_start(&json, stream);
    json_string(&json, "job", explanation->job);
    json_string(&json, "tenant", explanation->tenant);
    json_count(&json, "from_unix_s", (uint64_t)(explanation->from_unix_ns / SECOND_NS));
    json_count(&json, "to_unix_s", (uint64_t)(explanation->to_unix_ns / SECOND_NS));
    json_count(&json, "collectives", explanation->collectives);
    json_number(&json, "comm_s", totals.took_s);
    json_number(&json, "solo_comm_s", explanation->solo_s);
    json_number(&json, "network_lost_s", totals.network_s);
    json_string(&json, "network_is_cause", answers[is_network_the_cause(explanation, &totals)]);
    json_open_array(&json, "causes");
    for (size_t i = 0; i < explanation->cause_count; i++)
        cause_as_json(&json, &explanation->causes[i]);
    json_close_array(&json);
    why_write_episodes_json(&json, explanation);
    return json_finish(&json, error);
}
