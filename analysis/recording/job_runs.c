#include "analysis/recording/job_runs.h"

#include "common/base/compare.h"

/* NCCL's ids are hashes of 64 bits. A smaller one was counted out, and a rerun has it too. */
#define MIN_HASHED_ID (UINT64_C(1) << 32)

/*
 * With nothing else to go by, a run ends at a gap this many times its longest, within bounds: no
 * job starts afresh sooner than the first, and few later than the second.
 */
#define GAP_FACTOR 2
#define MIN_ENDING_GAP_NS (500 * MILLISECOND_NS)
#define MAX_ENDING_GAP_NS (10 * SECOND_NS)

/* For agents to find a new scheduler. */
#define RECONNECTION_NS (3 * SECOND_NS)

/* A job can be given the same ids each time, so across an outage they count only for so long. */
#define MAX_OUTAGE_NS (600 * SECOND_NS)
#define MAX_OUTAGE_FOR_COUNTED_ID_NS (60 * SECOND_NS)

/* A pattern, and if it is the root of its set, a run. Times count as `base_ns` does. */
struct part {
    struct archive_pattern *pattern;
    struct part *parent;
    int64_t first_ns;
    int64_t last_ns;
    int64_t longest_gap_ns;
    bool has_hosts;
    uint32_t kinds; /* a bit for each */
};

/* Zero the padding: it is a key. */
struct mark {
    const struct job_key *key;
    int64_t origin_ns;
    uint64_t job_run;
    uint64_t communicator;
};

struct search {
    struct part *parts; /* in the order that they began */
    size_t count;
    struct map by_mark; /* the latest part that has it */
    struct map by_host; /* of a name's parts there, one of the run that lasts longest */
};

static struct part *run_of(struct part *part)
{
    while (part->parent != part) {
        part->parent = part->parent->parent;
        part = part->parent;
    }
    return part;
}

/* The root stays the part that began first. */
static void join(struct part *a, struct part *b)
{
    struct part *root = run_of(a) < run_of(b) ? run_of(a) : run_of(b);
    struct part *other = run_of(a) < run_of(b) ? run_of(b) : run_of(a);

    other->parent = root;
    root->last_ns = clock_later(root->last_ns, other->last_ns);
    root->longest_gap_ns = clock_later(root->longest_gap_ns, other->longest_gap_ns);
    root->has_hosts |= other->has_hosts;
    root->kinds |= other->kinds;
}

static bool have_one_scheduler(const struct part *a, const struct part *b)
{
    return a->pattern->epoch->origin_ns == b->pattern->epoch->origin_ns;
}

/* Then their marks have said all that there is to say. */
static bool are_marked_alike(const struct part *a, const struct part *b)
{
    return a->pattern->record.job_run != 0 && b->pattern->record.job_run != 0 &&
           have_one_scheduler(a, b);
}

static bool join_by_marks(struct search *search, struct part *part)
{
    const struct archive_pattern *pattern = part->pattern;
    const struct mark run = {pattern->key, pattern->epoch->origin_ns, pattern->record.job_run, 0};
    const struct mark communicator = {pattern->key, 0, 0, pattern->record.communicator};
    struct part *earlier = map_get(&search->by_mark, &run, sizeof run);

    if (run.job_run != 0 && earlier)
        join(earlier, part);
    else if (run.job_run != 0 && !map_put(&search->by_mark, &run, sizeof run, part))
        return false;
    if (communicator.communicator < MIN_HASHED_ID)
        return true;
    earlier = map_get(&search->by_mark, &communicator, sizeof communicator);
    if (earlier && !are_marked_alike(earlier, part) &&
        (have_one_scheduler(earlier, part) ||
         part->first_ns - run_of(earlier)->last_ns <= MAX_OUTAGE_NS))
        join(earlier, part);
    return map_set(&search->by_mark, &communicator, sizeof communicator, part);
}

/* How much of a gap may have passed with nobody to record it. */
static int64_t unseen_ns(const struct part *earlier, const struct part *later)
{
    const struct archive_epoch *before = earlier->pattern->epoch;
    const int64_t outage_ns = later->pattern->epoch->base_ns - before->base_ns - before->last_ns;

    return before == later->pattern->epoch || outage_ns > MAX_OUTAGE_FOR_COUNTED_ID_NS
               ? 0
               : clock_later(outage_ns, 0) + RECONNECTION_NS;
}

static bool continues(struct part *earlier, struct part *part, bool has_new_hosts)
{
    const struct record_pattern *record = &part->pattern->record;
    const struct part *run = run_of(earlier);
    const int64_t gap_ns = part->first_ns - run->last_ns;
    const int64_t usual_ns = clock_later(run->longest_gap_ns, run_of(part)->longest_gap_ns);
    const int64_t ending_ns =
        clock_later(clock_earlier(GAP_FACTOR * usual_ns, MAX_ENDING_GAP_NS), MIN_ENDING_GAP_NS);

    if (gap_ns < 0)
        return true;
    if (are_marked_alike(earlier, part))
        return false;
    if (earlier->pattern->record.communicator != record->communicator)
        return !has_new_hosts && gap_ns <= ending_ns;
    /* A new kind needs a new pattern, so that is no sign of a new run. */
    return gap_ns - unseen_ns(earlier, part) <= ending_ns ||
           (record->communicator != 0 && earlier->pattern->epoch == part->pattern->epoch &&
            !(run->kinds >> record->kind & 1));
}

struct host_key {
    const struct job_key *job;
    char host[NAME_BYTES];
};

/* The ends of its flows, and last "", which stands for any host. */
static size_t make_key(const struct part *part, size_t end, struct host_key *key)
{
    const struct record_pattern *record = &part->pattern->record;
    const char *host = end == 2 * record->flow_count ? ""
                       : end % 2 == 0                ? record->flows[end / 2].from
                                                     : record->flows[end / 2].to;

    key->job = part->pattern->key;
    return offsetof(struct host_key, host) + (size_t)(stpcpy(key->host, host) - key->host);
}

static struct part *holder_of(const struct search *search, const struct part *part, size_t end)
{
    struct host_key key;
    const size_t key_bytes = make_key(part, end, &key);

    return map_get(&search->by_host, &key, key_bytes);
}

static bool join_by_hosts(struct search *search, struct part *part)
{
    const size_t any = 2 * part->pattern->record.flow_count;
    bool has_new_hosts = false;

    for (size_t end = 0; end < any; end++)
        has_new_hosts |= !holder_of(search, part, end);
    for (size_t end = 0; end <= any; end++) {
        struct part *holder = holder_of(search, part, end);
        struct host_key key;
        const size_t key_bytes = make_key(part, end, &key);

        /* Traffic that stays within a host names none, so it may be anywhere. */
        if (holder && (end < any || !run_of(part)->has_hosts || !run_of(holder)->has_hosts) &&
            continues(holder, part, has_new_hosts))
            join(holder, part);
        if (holder != part && (!holder || run_of(holder)->last_ns <= run_of(part)->last_ns) &&
            !map_set(&search->by_host, &key, key_bytes, part))
            return false;
    }
    return true;
}

static int compare_beginnings(const void *a, const void *b)
{
    const struct part *left = a;
    const struct part *right = b;

    if (left->first_ns != right->first_ns)
        return compare_signed(left->first_ns, right->first_ns);
    if (left->pattern->epoch != right->pattern->epoch)
        return compare_signed(left->pattern->epoch->unix_ns, right->pattern->epoch->unix_ns);
    return compare_unsigned(left->pattern->record.pattern, right->pattern->record.pattern);
}

static bool gather(struct search *search, const struct archive *archive)
{
    struct archive_pattern *pattern;
    size_t count = 0;

    for (size_t i = 0; i < archive->epoch_count; i++)
        count += map_count(&archive->epochs[i]->patterns);
    search->parts = array_create(count, sizeof *search->parts);
    if (!search->parts)
        return false;
    for (size_t i = 0; i < archive->epoch_count; i++) {
        const int64_t base_ns = archive->epochs[i]->base_ns;

        MAP_FOR_EACH(pattern, &archive->epochs[i]->patterns) {
            if (pattern->is_used)
                search->parts[search->count++] = (struct part){pattern,
                                                               NULL,
                                                               base_ns + pattern->first_ns,
                                                               base_ns + pattern->last_ns,
                                                               pattern->longest_gap_ns,
                                                               pattern->record.flow_count > 0,
                                                               1U << pattern->record.kind};
        }
    }
    qsort(search->parts, search->count, sizeof *search->parts, compare_beginnings);
    for (size_t i = 0; i < search->count; i++)
        search->parts[i].parent = &search->parts[i];
    return true;
}

static bool list_jobs(const struct search *search, struct archive *archive, struct map *latest)
{
    archive->jobs = array_create(search->count, sizeof *archive->jobs);
    for (struct part *part = search->parts; archive->jobs && part < search->parts + search->count;
         part++) {
        const struct job_key *key = part->pattern->key;
        const struct archive_job *namesake = map_get(latest, &key, sizeof key);
        struct archive_job *job = &archive->jobs[archive->job_count];

        if (run_of(part) != part) {
            part->pattern->job = run_of(part)->pattern->job;
            continue;
        }
        part->pattern->job = archive->job_count++;
        *job = (struct archive_job){key,
                                    namesake ? namesake->ordinal + 1 : 1,
                                    "",
                                    part->pattern->record.weight,
                                    part->first_ns,
                                    part->last_ns};
        if (!map_set(latest, &key, sizeof key, job))
            return false;
    }
    return archive->jobs != NULL;
}

bool job_runs_find(struct archive *archive)
{
    struct search search = {0};
    struct map latest = {0}; /* job, by name */
    bool ok = gather(&search, archive);

    free(archive->jobs);
    archive->jobs = NULL;
    archive->job_count = 0;
    for (size_t i = 0; ok && i < search.count; i++)
        ok = join_by_marks(&search, &search.parts[i]);
    for (size_t i = 0; ok && i < search.count; i++)
        ok = join_by_hosts(&search, &search.parts[i]);
    ok = ok && list_jobs(&search, archive, &latest);
    map_clear(&latest);
    map_clear(&search.by_host);
    map_clear(&search.by_mark);
    free(search.parts);
    return ok;
}
