#include "analysis/recording/overlap.h"

#include "common/base/compare.h"

/* An agent waits longer than this before it leaves a silent scheduler. */
#define MAX_GAP_IN_SPELL_NS SECOND_NS

/* A job's records go on at the next scheduler within this time, if their clocks about agree. */
#define MAX_HANDOVER_NS (5 * SECOND_NS)

/*
 * The spells of two slow jobs can alternate and never touch. Agents do not move so often: beyond
 * a few moves, they stay for longer than this on average.
 */
#define FEW_MOVES 8
#define MIN_STAY_NS (60 * SECOND_NS)

/* Whose records of a host, or of a communicator, reach furthest so far. */
struct holder {
    const struct archive_epoch *epoch;
    int64_t to_ns;
    int64_t move_count;
    int64_t first_move_ns;
};

struct evidence {
    struct map hosts;         /* a holder, by name */
    struct map communicators; /* a holder, by job and id */
    struct holder any_job;
    bool have_jobs_met;
    bool has_handover;
    bool has_restless_host;
    int64_t doubled_ns; /* the longest that one host sent in the records of two */
};

/* A spell ends with its chapter, so that the order of files makes no difference. */
bool overlap_note_collective(struct archive_epoch *epoch, struct archive_pattern *pattern,
                             const struct record_collective *record, uint64_t chapter)
{
    if (pattern->spell_chapter != chapter ||
        record->ready_ns - epoch->spells[pattern->spell].to_ns > MAX_GAP_IN_SPELL_NS) {
        pattern->spell = epoch->spell_count;
        pattern->spell_chapter = chapter;
        if (!ARRAY_APPEND(epoch->spells, epoch->spell_capacity, epoch->spell_count,
                          (struct archive_spell){pattern, record->ready_ns, 0}))
            return false;
    }
    epoch->spells[pattern->spell].to_ns = record->done_ns;
    epoch->busy_until_ns = clock_later(epoch->busy_until_ns, record->done_ns);
    epoch->marks_runs = pattern->record.job_run != 0;
    return true;
}

/* Returns how long another series' records go on beside these; less than 0 for a gap. */
static int64_t take_over(struct holder *holder, const struct archive_epoch *epoch, int64_t from_ns,
                         int64_t to_ns)
{
    const bool is_another = holder->epoch && holder->epoch->series_ns != epoch->series_ns;
    const int64_t both_ns = is_another ? clock_earlier(holder->to_ns, to_ns) - from_ns : INT64_MIN;

    if (to_ns <= holder->to_ns)
        return both_ns;
    if (is_another && holder->move_count++ == 0)
        holder->first_move_ns = from_ns;
    holder->epoch = epoch;
    holder->to_ns = to_ns;
    return both_ns;
}

static bool is_restless(const struct holder *host, int64_t now_ns)
{
    return host->move_count > FEW_MOVES &&
           (now_ns - host->first_move_ns) / host->move_count < MIN_STAY_NS;
}

static bool weigh(struct evidence *evidence, const struct archive_spell *spell)
{
    const struct archive_pattern *pattern = spell->pattern;
    const struct archive_epoch *epoch = pattern->epoch;
    const uint64_t key[] = {(uintptr_t)pattern->key, pattern->record.communicator};
    struct holder *holder =
        map_get_or_add(&evidence->communicators, key, sizeof key, sizeof *holder);

    if (!holder)
        return false;
    evidence->has_handover |=
        take_over(holder, epoch, spell->from_ns, spell->to_ns) >= -MAX_HANDOVER_NS;
    evidence->have_jobs_met |=
        take_over(&evidence->any_job, epoch, spell->from_ns, epoch->base_ns + pattern->last_ns) > 0;
    for (size_t i = 0; i < pattern->record.flow_count; i++) {
        const char *host = pattern->record.flows[i].from;

        holder = map_get_or_add(&evidence->hosts, host, strlen(host), sizeof *holder);
        if (!holder)
            return false;
        evidence->doubled_ns = clock_later(evidence->doubled_ns,
                                           take_over(holder, epoch, spell->from_ns, spell->to_ns));
        evidence->has_restless_host |= is_restless(holder, spell->from_ns);
    }
    return true;
}

static int compare_spells(const void *a, const void *b)
{
    const struct archive_spell *left = a;
    const struct archive_spell *right = b;

    if (left->from_ns != right->from_ns)
        return compare_signed(left->from_ns, right->from_ns);
    return left->to_ns != right->to_ns
               ? compare_signed(left->to_ns, right->to_ns)
               : compare_signed(left->pattern->epoch->unix_ns, right->pattern->epoch->unix_ns);
}

static bool gather(struct evidence *evidence, struct archive_epoch *const *epochs, size_t count)
{
    size_t spell_count = 0;

    for (size_t i = 0; i < count; i++)
        spell_count += epochs[i]->spell_count;

    struct archive_spell *spells = array_create(spell_count, sizeof *spells);
    struct archive_spell *next = spells;
    bool ok = true;

    if (!spells)
        return false;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < epochs[i]->spell_count; j++, next++) {
            *next = epochs[i]->spells[j];
            next->from_ns += epochs[i]->base_ns;
            next->to_ns += epochs[i]->base_ns;
        }
    }
    qsort(spells, spell_count, sizeof *spells, compare_spells);
    for (size_t i = 0; ok && i < spell_count; i++)
        ok = weigh(evidence, &spells[i]);
    free(spells);
    return ok;
}

/*
 * Two machines' clocks that differ double a host's records for a moment at a failover. A setback
 * under a job that runs on doubles them for all the time that is shared.
 */
static int64_t excusable_ns(const struct evidence *evidence, int64_t shared_ns,
                            bool may_be_appended)
{
    if (!evidence->has_handover)
        return 0;
    return may_be_appended ? clock_earlier(MAX_HANDOVER_NS, shared_ns / 2) : MAX_HANDOVER_NS;
}

bool overlap_judge(struct archive_epoch *const *epochs, size_t count, int64_t shared_ns,
                   bool may_be_appended, enum overlap *overlap)
{
    struct evidence evidence = {0};
    const bool ok = gather(&evidence, epochs, count);

    if (!evidence.have_jobs_met)
        *overlap = OVERLAP_NONE;
    else if (evidence.has_restless_host ||
             evidence.doubled_ns > excusable_ns(&evidence, shared_ns, may_be_appended))
        *overlap = OVERLAP_SETBACK;
    else if (evidence.has_handover)
        *overlap = OVERLAP_FAILOVER;
    else
        *overlap = may_be_appended ? OVERLAP_AMBIGUOUS : OVERLAP_PLAUSIBLE;
    map_free_values(&evidence.hosts);
    map_free_values(&evidence.communicators);
    return ok;
}
