#include "cli/why_episodes.h"

#include "cli/health_output.h"
#include "cli/timestamp.h"
#include "common/base/units.h"

/* The text is for a person, and has only the latest so many stalls and stragglers, */
#define MAX_FAULTS 8
/* and so many of the episodes in which nothing was at fault. */
#define MAX_OTHERS 2

#define INDENT "  "

static bool is_fault(const struct explanation_episode *episode)
{
    return health_state_of(episode->health.cause) != HEALTH_OK;
}

static const char *heading_of(enum health_cause cause)
{
    if (health_state_of(cause) == HEALTH_STALLED)
        return "Stalled";
    return cause == HEALTH_IDLE ? "Idle" : "Slowed";
}

static void write_episode(const struct explanation_episode *episode, FILE *stream)
{
    const struct health *health = &episode->health;

    fprintf(stream, "\n%s %s %s, for %s%s%s (%s).", heading_of(health->cause),
            episode->end == EPISODE_ONGOING ? "since" : "at",
            timestamp_format(episode->from_unix_ns, true).text,
            episode->end == EPISODE_CUT_OFF ? "at least " : "", units_time(health->since_s).text,
            episode->end == EPISODE_ONGOING ? " so far" : "", health_cause_code(health->cause));
    if (health->cost > 0)
        fprintf(stream, " It lost up to %.0f%% of its time.", 100 * health->cost);
    fputc('\n', stream);
    if (*health->text)
        fprintf(stream, INDENT "%s\n", health->text);
    health_write_culprits(health, INDENT, stream);
}

static bool is_shown(const struct explanation *explanation, size_t place)
{
    const bool wants_faults = is_fault(&explanation->episodes[place]);
    size_t later_count = 0;

    for (size_t i = place + 1; i < explanation->episode_count; i++)
        later_count += is_fault(&explanation->episodes[i]) == wants_faults;
    return later_count < (wants_faults ? MAX_FAULTS : MAX_OTHERS);
}

void why_write_episodes(const struct explanation *explanation, FILE *stream)
{
    size_t hidden_count = 0;

    for (size_t i = 0; i < explanation->episode_count; i++) {
        if (is_shown(explanation, i))
            write_episode(&explanation->episodes[i], stream);
        else
            hidden_count++;
    }
    if (hidden_count > 0)
        fprintf(stream, "\n--json lists %zu more%s.\n", hidden_count,
                explanation->lacks_episodes ? ", and --at finds earlier ones in the recordings"
                                            : "");
}

void why_write_episodes_json(struct json *json, const struct explanation *explanation)
{
    static const char *const ends[EPISODE_ENDS] = {
        [EPISODE_ENDED] = "ended", [EPISODE_ONGOING] = "ongoing", [EPISODE_CUT_OFF] = "unknown"};

    json_open_array(json, "episodes");
    for (size_t i = 0; i < explanation->episode_count; i++) {
        const struct explanation_episode *episode = &explanation->episodes[i];

        json_open_object(json, NULL);
        json_count(json, "from_unix_s", (uint64_t)(episode->from_unix_ns / SECOND_NS));
        json_count(json, "to_unix_s", (uint64_t)(episode->to_unix_ns / SECOND_NS));
        json_string(json, "end", ends[episode->end]);
        health_write_json(json, &episode->health);
        json_close_object(json);
    }
    json_close_array(json);
    json_bool(json, "more_episodes", explanation->lacks_episodes);
}
