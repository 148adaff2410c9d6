#include "agent/paths/survey.h"

#include "common/base/array.h"
#include "common/base/clock.h"

#include <math.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#define TRACEROUTE_PORT 33434

/* Every path begins at the sender's own leaf, which a TTL of 1 would name. */
#define FIRST_TTL 2

#define MAX_TRIES 3

/* More would find paths sooner, but would run past the last of them, and into ICMP's limits. */
#define PARALLEL_TRACES 4

/*
 * A round with n paths ends after (n + 1) (ln(n + 1) + this) traces, when one in 150 has missed
 * one. Beyond 12 paths it ends sooner, and leaves the last one or two for checks to find.
 */
#define THOROUGHNESS 5
#define MAX_ROUND_TRACES 96

/* Far more than honest connections hold, and far fewer than there are ports. */
#define MAX_TRACES 512

/* After so many traces in a row that end at one address, switches are taken to have only one. */
#define MIN_ALIKE_ENDS 10

/* A round is given up once it has lost so many traces, and so many for each that was answered. */
#define MAX_LOST 8
#define MAX_LOST_FOR_EACH 3

/*
 * A check that finds another path adds this much unsteadiness, and one that finds the same takes 1
 * away. With too much, ports evidently do not decide paths.
 */
#define UNSTEADINESS_OF_A_CHANGE 3
#define MAX_UNSTEADINESS 9

/* One check in so many is of a new port. A path that was missed, or has come back, shows there. */
#define CHECKS_FOR_EACH_NEW_PORT 3

#define FIRST_REST_NS (10 * SECOND_NS)
#define MAX_REST_NS (600 * SECOND_NS)

void survey_begin(struct survey *survey, const struct flow_ends *ends, struct survey_source *source)
{
    *survey = (struct survey){
        .ends = *ends, .source = source, .version = 1, .is_ranging = true, .retry_ns = NEVER_NS};
}

void survey_clear(struct survey *survey)
{
    free(survey->traces);
}

static bool is_known(const struct trace *trace)
{
    return trace->path.hops[0] != 0;
}

static void forget(struct trace *trace)
{
    memset(trace->path.hops, 0, sizeof trace->path.hops);
}

/* The kernel lets no second socket have the five-tuple of a TCP connection. */
static bool can_trace(const struct survey *survey, const struct trace *trace)
{
    return trace->holders == 0 || survey->ends.protocol != IPPROTO_TCP;
}

static struct trace *find_trace(const struct survey *survey, uint16_t port)
{
    for (size_t i = 0; i < survey->trace_count; i++) {
        if (survey->traces[i].path.port == port)
            return &survey->traces[i];
    }
    return NULL;
}

static struct trace *add_trace(struct survey *survey, uint16_t port)
{
    if (survey->trace_count == MAX_TRACES ||
        !ARRAY_APPEND(survey->traces, survey->trace_capacity, survey->trace_count,
                      (struct trace){.path.port = port}))
        return NULL;
    return &survey->traces[survey->trace_count - 1];
}

static void set_due(struct trace *trace, bool is_due)
{
    trace->is_due = is_due;
    trace->seen_count = trace->tries = 0;
}

static void trace_random_port(struct survey *survey, struct random *random)
{
    uint16_t port = steered_port_of(random_next(random));

    while (find_trace(survey, port))
        port = steered_port_of(random_next(random));

    struct trace *trace = add_trace(survey, port);

    if (trace)
        set_due(trace, true);
}

/* Keeps only the traces that are held, under way, or among the first that are known. */
static void prune(struct survey *survey)
{
    size_t kept = 0;

    for (size_t i = 0; i < survey->trace_count; i++) {
        const struct trace *trace = &survey->traces[i];

        if (trace->holders > 0 || trace->is_due || trace->is_in_flight ||
            (is_known(trace) && kept < MAX_ROUND_TRACES))
            survey->traces[kept++] = *trace;
    }
    survey->trace_count = kept;
}

/* Lists the first port of each path. Returns how many traces are known. */
static size_t list_paths(const struct survey *survey, struct probed_path paths[PATH_MAX_CHOICES],
                         size_t *path_count)
{
    size_t known_count = 0;

    *path_count = 0;
    for (size_t i = 0; i < survey->trace_count; i++) {
        const struct trace *trace = &survey->traces[i];
        size_t place = 0;

        /* A check leaves its path on offer meanwhile, while a round doubts them all. */
        if (!is_known(trace) || (trace->is_due && survey->is_in_round))
            continue;
        known_count++;
        while (place < *path_count &&
               memcmp(paths[place].hops, trace->path.hops, sizeof trace->path.hops) != 0)
            place++;
        if (place == *path_count && place < PATH_MAX_CHOICES)
            paths[(*path_count)++] = trace->path;
    }
    return known_count;
}

static void publish(struct survey *survey)
{
    uint32_t *most = &survey->source->path_counts[survey->hop_count];

    prune(survey);
    list_paths(survey, survey->choices, &survey->choice_count);
    *most = survey->choice_count > *most ? (uint32_t)survey->choice_count : *most;
    survey->expected_count = *most;
    survey->knowledge = PATHS_KNOWN;
    survey->version++;
}

static void give_up(struct survey *survey, enum path_knowledge knowledge, int64_t now_ns)
{
    for (size_t i = 0; i < survey->trace_count; i++) {
        forget(&survey->traces[i]);
        set_due(&survey->traces[i], false);
    }
    prune(survey);
    survey->version += knowledge != survey->knowledge;
    survey->knowledge = knowledge;
    survey->choice_count = survey->last_hop = 0;
    survey->is_ranging = survey->is_in_round = false;
    survey->rest_ns = clock_earlier(clock_later(4 * survey->rest_ns, FIRST_REST_NS), MAX_REST_NS);
    survey->retry_ns = now_ns + survey->rest_ns;
}

static void begin_round(struct survey *survey, const struct trace *fresh)
{
    survey->is_in_round = true;
    survey->lost_count = 0;
    for (size_t i = 0; i < survey->trace_count; i++) {
        struct trace *trace = &survey->traces[i];

        if (trace != fresh && !trace->is_due && can_trace(survey, trace))
            set_due(trace, true);
    }
}

static void end_range(struct survey *survey)
{
    survey->is_ranging = false;
    if (survey->hop_count > 0) {
        begin_round(survey, NULL);
        return;
    }
    survey->knowledge = PATHS_ONE_SWITCH;
    survey->version++;
}

void survey_copy_range(struct survey *survey, const struct survey *ranged)
{
    survey->hop_count = ranged->hop_count;
    end_range(survey);
}

bool survey_hold_port(struct survey *survey, uint16_t port)
{
    struct trace *trace = find_trace(survey, port);

    if (!trace && !(trace = add_trace(survey, port)))
        return false;
    trace->holders++;
    if (!can_trace(survey, trace))
        set_due(trace, false);
    else if (!is_known(trace) && !trace->is_due &&
             (survey->is_in_round || survey->choice_count > 0))
        set_due(trace, true);
    return true;
}

void survey_drop_port(struct survey *survey, uint16_t port)
{
    find_trace(survey, port)->holders--;
    prune(survey);
}

void survey_reject_port(struct survey *survey, uint16_t port)
{
    struct trace *trace = find_trace(survey, port);

    if (!trace || trace->holders > 0 || survey->knowledge != PATHS_KNOWN || survey->is_in_round)
        return;
    forget(trace);
    set_due(trace, false);
    publish(survey);
    survey->expected_count = 0;
}

struct probed_path survey_path(const struct survey *survey, uint16_t port)
{
    const struct trace *trace = find_trace(survey, port);

    return trace && survey->choice_count > 0 ? trace->path : (struct probed_path){.port = port};
}

static size_t count_due(const struct survey *survey)
{
    size_t count = 0;

    for (size_t i = 0; i < survey->trace_count; i++)
        count += survey->traces[i].is_due;
    return count;
}

/* Has up to so many ports traced again. Returns whether there is any. */
static bool retrace(struct survey *survey, struct random *random, size_t count)
{
    const size_t first = random_next(random) % (survey->trace_count + 1);
    size_t chosen_count = 0;

    for (size_t i = 0; i < survey->trace_count && chosen_count < count; i++) {
        struct trace *trace = &survey->traces[(first + i) % survey->trace_count];

        if (can_trace(survey, trace) && !trace->is_due) {
            set_due(trace, true);
            chosen_count++;
        }
    }
    return chosen_count > 0;
}

void survey_check(struct survey *survey, struct random *random)
{
    if (survey->knowledge != PATHS_KNOWN || survey->is_in_round || count_due(survey) > 0)
        return;
    if (survey->source->path_counts[survey->hop_count] > survey->expected_count) {
        survey->is_in_round = true;
        survey->lost_count = 0;
        return;
    }
    if (++survey->check_count % CHECKS_FOR_EACH_NEW_PORT == 0 || !retrace(survey, random, 1))
        trace_random_port(survey, random);
}

void survey_doubt(struct survey *survey, struct random *random, size_t port_count)
{
    if (survey->knowledge == PATHS_KNOWN && !survey->is_in_round)
        retrace(survey, random, port_count);
}

static bool has_traced_enough(const struct survey *survey)
{
    struct probed_path paths[PATH_MAX_CHOICES];
    size_t path_count;
    const size_t known_count = list_paths(survey, paths, &path_count);
    const uint32_t expected = survey->source->path_counts[survey->hop_count];
    const double more = (double)path_count + 1;

    return path_count == PATH_MAX_CHOICES || known_count >= MAX_ROUND_TRACES ||
           (expected > 1 && path_count >= expected) ||
           (double)known_count >= more * (log(more) + THOROUGHNESS);
}

static void end_round(struct survey *survey)
{
    for (size_t i = 0; survey->has_changed && i < survey->trace_count; i++) {
        if (!can_trace(survey, &survey->traces[i]))
            forget(&survey->traces[i]);
    }
    survey->is_in_round = survey->has_changed = false;
    survey->last_hop = 0;
    publish(survey);
}

static void review_round(struct survey *survey, int64_t now_ns)
{
    struct probed_path paths[PATH_MAX_CHOICES];
    size_t path_count;
    size_t answered_count = list_paths(survey, paths, &path_count);

    for (size_t i = 0; i < survey->trace_count; i++)
        answered_count -= is_known(&survey->traces[i]) && !can_trace(survey, &survey->traces[i]);
    if (survey->lost_count >= MAX_LOST + MAX_LOST_FOR_EACH * answered_count)
        give_up(survey, PATHS_UNANSWERED, now_ns);
    else if (count_due(survey) == 0 && answered_count > 0 && has_traced_enough(survey))
        end_round(survey);
}

static struct trace *next_trace(struct survey *survey, struct random *random)
{
    const size_t due_count = count_due(survey);
    size_t flying_count = 0;

    if (survey->is_in_round &&
        (due_count == 0 || (due_count < PARALLEL_TRACES && !has_traced_enough(survey))))
        trace_random_port(survey, random);
    for (size_t i = 0; i < survey->trace_count; i++)
        flying_count += survey->traces[i].is_in_flight;
    for (size_t i = 0; i < survey->trace_count && flying_count < PARALLEL_TRACES; i++) {
        if (survey->traces[i].is_due && !survey->traces[i].is_in_flight)
            return &survey->traces[i];
    }
    return NULL;
}

bool survey_next_probe(struct survey *survey, struct random *random, int64_t now_ns,
                       struct probe *probe, unsigned *tries)
{
    if (now_ns >= survey->retry_ns) {
        survey->retry_ns = NEVER_NS;
        survey->is_ranging = true;
        survey->hop_count = survey->range.tries = 0;
    }

    struct trace *trace = survey->is_ranging ? &survey->range : next_trace(survey, random);

    if (!trace || trace->is_in_flight)
        return false;
    trace->is_in_flight = true;
    *tries = trace->tries;
    *probe = (struct probe){survey->ends, (uint16_t)trace->path.port,
                            (uint8_t)(FIRST_TTL + trace->seen_count)};
    if (survey->is_ranging) {
        probe->ends.protocol = IPPROTO_UDP;
        probe->ends.destination_port = TRACEROUTE_PORT;
        probe->ttl = (uint8_t)(FIRST_TTL + survey->hop_count);
    }
    return true;
}

/*
 * A path through a Clos fabric has an odd number of switches, so one that answers here has another
 * behind it. A host may well not answer.
 */
static void take_range(struct survey *survey, uint64_t hop, int64_t now_ns)
{
    survey->range.is_in_flight = false;
    if (hop == 0 && ++survey->range.tries < MAX_TRIES)
        return;
    survey->range.tries = 0;
    if (hop != 0 && hop != HOP_DESTINATION) {
        survey->hop_count += 2;
        if (survey->hop_count < PATH_HOPS)
            return;
    }
    if (hop == 0 && survey->hop_count == 0)
        give_up(survey, PATHS_UNANSWERED, now_ns);
    else
        end_range(survey);
}

/* A trace has ended, outside a round. */
static void judge_check(struct survey *survey, const struct trace *trace, bool was_known,
                        bool is_same, int64_t now_ns)
{
    const size_t choice_count = survey->choice_count;

    if (!was_known) {
        const bool is_held = trace->holders > 0 && is_known(trace);

        publish(survey);
        survey->version -= !is_held && survey->choice_count == choice_count;
    } else if (is_same) {
        survey->unsteadiness -= survey->unsteadiness > 0;
        survey->rest_ns = survey->unsteadiness > 0 ? survey->rest_ns : 0;
    } else if (is_known(trace) &&
               (survey->unsteadiness += UNSTEADINESS_OF_A_CHANGE) > MAX_UNSTEADINESS) {
        survey->unsteadiness = MAX_UNSTEADINESS;
        give_up(survey, PATHS_UNSTEADY, now_ns);
    } else {
        begin_round(survey, trace);
    }
}

static void end_trace(struct survey *survey, struct trace *trace, int64_t now_ns)
{
    const bool was_known = is_known(trace);
    const bool is_lost = trace->seen_count < survey->hop_count;
    uint64_t hops[PATH_HOPS] = {0};

    if (!is_lost)
        memcpy(hops, trace->seen, trace->seen_count * sizeof *hops);

    const bool is_same = memcmp(hops, trace->path.hops, sizeof hops) == 0;

    memcpy(trace->path.hops, hops, sizeof hops);
    set_due(trace, false);
    survey->lost_count += is_lost;
    survey->has_changed |= was_known && !is_lost && !is_same;
    if (!survey->is_in_round)
        judge_check(survey, trace, was_known, is_same, now_ns);
    if (survey->is_in_round)
        review_round(survey, now_ns);
}

/* All paths end at one switch. If that has one address, a job's first paths need not wait for it.
 */
static void note_hop(struct survey *survey, struct trace *trace, uint64_t hop)
{
    uint32_t *alike_count = &survey->source->alike_ends;

    trace->seen[trace->seen_count++] = hop;
    trace->tries = 0;
    if (survey->knowledge != PATHS_PROBING)
        return;
    if (trace->seen_count == survey->hop_count) {
        if (survey->last_hop != 0)
            *alike_count = hop == survey->last_hop ? *alike_count + 1 : 0;
        survey->last_hop = hop;
    } else if (trace->seen_count + 1U == survey->hop_count && survey->last_hop != 0 &&
               *alike_count >= MIN_ALIKE_ENDS) {
        trace->seen[trace->seen_count++] = survey->last_hop;
    }
}

/*
 * A port's probes have one five-tuple, so a late answer to one passes for that to the next. It then
 * names a switch that is known to be at another distance.
 */
static bool is_late(const struct survey *survey, const struct trace *trace, uint64_t hop)
{
    for (size_t place = 0; place < survey->hop_count; place++) {
        if (place < trace->seen_count && trace->seen[place] == hop)
            return true;
        for (size_t i = 0; place != trace->seen_count && i < survey->choice_count; i++) {
            if (survey->choices[i].hops[place] == hop)
                return true;
        }
    }
    return false;
}

void survey_take_answer(struct survey *survey, const struct probe *probe, uint64_t hop,
                        int64_t now_ns)
{
    if (probe->port == 0) {
        take_range(survey, hop, now_ns);
        return;
    }

    struct trace *trace = find_trace(survey, probe->port);

    trace->is_in_flight = false;
    if (!trace->is_due || probe->ttl != FIRST_TTL + trace->seen_count)
        return;
    if (hop == HOP_DESTINATION)
        trace->tries = MAX_TRIES;
    else if (hop == 0 || is_late(survey, trace, hop))
        trace->tries++;
    else
        note_hop(survey, trace, hop);
    if (trace->seen_count == survey->hop_count || trace->tries == MAX_TRIES)
        end_trace(survey, trace, now_ns);
}
