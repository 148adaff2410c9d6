#include "analysis/attribution/store.h"

#include "analysis/attribution/store_data.h"

/* Bounds on memory: a job takes 56 KB once it has run for two hours, and a party 300 B. */
#define MAX_JOBS 2048
#define MAX_PARTIES 65536

/* No record says that a job has ended. One that is silent for longer than most iterations has. */
#define ENDED_AFTER_SECONDS 10

static const int64_t tier_seconds[TIERS] = {[TIER_SECONDS] = 1, [TIER_MINUTES] = 60};

struct attribution_store *store_create(const char *only_job)
{
    struct attribution_store *store = malloc(sizeof *store);

    if (store)
        *store = (struct attribution_store){.only_job = only_job,
                                            .lock = PTHREAD_MUTEX_INITIALIZER,
                                            .job_shares.capacity = MAX_JOBS,
                                            .party_shares.capacity = MAX_PARTIES,
                                            .episodes.shares.capacity = EPISODES_MAX_BYTES};
    return store;
}

bool store_keeps(const struct attribution_store *store, const char *job)
{
    return !store->only_job || strcmp(store->only_job, job) == 0;
}

static void empty_entry(struct attribution_store *store, struct entry *entry)
{
    struct party *party = entry->party;

    *entry = (struct entry){0};
    if (!party || --party->entry_count > 0)
        return;
    map_remove(&store->parties, &party->nominal_bps, party->key_bytes);
    fair_table_remove(&store->party_shares, &party->share);
    free(party);
}

static void empty_slice(struct attribution_store *store, struct slice *slice)
{
    if (slice->sums.collectives == 0)
        return;
    for (size_t i = 0; i < SLICE_MAX_ENTRIES; i++)
        empty_entry(store, &slice->entries[i]);
    *slice = (struct slice){0};
}

static void remove_job(struct attribution_store *store, struct job_losses *losses)
{
    for (enum tier tier = 0; tier < TIERS; tier++) {
        for (size_t i = 0; i < STORE_SLICES; i++)
            empty_slice(store, &losses->slices[tier][i]);
    }
    map_remove(&store->jobs, &losses->key, sizeof losses->key);
    fair_table_remove(&store->job_shares, &losses->share);
    free(losses);
}

void store_destroy(struct attribution_store *store)
{
    struct job_losses *losses;

    if (!store)
        return;
    MAP_FOR_EACH(losses, &store->jobs)
        remove_job(store, losses);
    episodes_expire(&store->episodes, NEVER_NS);
    free(store);
}

static void close_expired(struct attribution_store *store, int64_t second)
{
    struct job_losses *losses;

    MAP_FOR_EACH(losses, &store->jobs) {
        if (losses->last_second < second - STORE_MAX_WINDOW_NS / SECOND_NS)
            remove_job(store, losses);
    }
}

static bool make_room(struct attribution_store *store, const struct store_slot *slot)
{
    struct job_losses *victim = fair_table_victim(&store->job_shares, slot->tenant, 1);

    if (victim)
        remove_job(store, victim);
    if (!fair_table_has_room(&store->job_shares, slot->tenant, 1))
        return false;
    close_expired(store, slot->second);
    return true;
}

static struct job_losses *find_job(const struct attribution_store *store,
                                   const struct store_slot *slot)
{
    const struct job_key key = job_key_of(slot->job, slot->tenant);

    return map_get(&store->jobs, &key, sizeof key);
}

static struct job_losses *find_or_add_job(struct attribution_store *store,
                                          const struct store_slot *slot)
{
    struct job_losses *losses = find_job(store, slot);

    if (losses || !store_keeps(store, slot->job) || !make_room(store, slot))
        return losses;
    losses = calloc(1, sizeof *losses);
    if (!losses)
        return NULL;
    losses->key = job_key_of(slot->job, slot->tenant);
    if (fair_table_add(&store->job_shares, slot->tenant, &losses->share, losses, 1) &&
        map_put(&store->jobs, &losses->key, sizeof losses->key, losses))
        return losses;
    remove_job(store, losses);
    return NULL;
}

static struct slice *slice_for(struct job_losses *losses, enum tier tier, int64_t second)
{
    return &losses->slices[tier][second / tier_seconds[tier] % STORE_SLICES];
}

static bool holds(const struct slice *slice, enum tier tier, int64_t second)
{
    return slice->sums.collectives > 0 &&
           slice->first_second / tier_seconds[tier] == second / tier_seconds[tier];
}

static void add_work(struct sums *sums, uint64_t collectives, double solo_s)
{
    sums->collectives += collectives;
    sums->solo_s += solo_s;
}

static void note_run(struct job_losses *losses, const struct store_slot *slot)
{
    struct window *runs = losses->runs;

    if (losses->run_count == 0 || slot->job_run > losses->job_run) {
        if (losses->run_count == STORE_MAX_RUNS) {
            runs[1].first_second = runs[0].first_second;
            memmove(runs, runs + 1, --losses->run_count * sizeof *runs);
        }
        runs[losses->run_count++] = (struct window){slot->second, slot->second};
        losses->job_run = slot->job_run;
    }

    struct window *run = &runs[losses->run_count - 1];

    if (slot->job_run == losses->job_run)
        run->first_second = clock_earlier(run->first_second, slot->second);
    else if (run > runs && slot->second <= run->first_second)
        run[-1].last_second = clock_later(run[-1].last_second, slot->second);
    run->last_second = clock_later(run->last_second, slot->second);
}

void store_add_work(struct attribution_store *store, const struct store_slot *slot,
                    uint64_t collectives, double solo_s)
{
    pthread_mutex_lock(&store->lock);

    struct job_losses *losses = find_or_add_job(store, slot);

    for (enum tier tier = 0; losses && tier < TIERS; tier++) {
        struct slice *slice = slice_for(losses, tier, slot->second);

        if (!holds(slice, tier, slot->second)) {
            /* Where two schedulers recorded alternately, the seconds do not come in order. */
            if (slice->first_second > slot->second)
                continue;
            empty_slice(store, slice);
            slice->first_second = slot->second;
        }
        slice->first_second = clock_earlier(slice->first_second, slot->second);
        slice->last_second = clock_later(slice->last_second, slot->second);
        add_work(&slice->sums, collectives, solo_s);
    }
    if (losses) {
        losses->last_second = clock_later(losses->last_second, slot->second);
        note_run(losses, slot);
        add_work(&losses->total, collectives, solo_s);
        fair_table_set_ended(&losses->share, false);
    }
    pthread_mutex_unlock(&store->lock);
}

static struct party *create_party(const struct explanation_cause *cause)
{
    const char *names[3 + CAUSE_MAX_LINKS] = {cause->job, cause->tenant, cause->host};
    size_t count = 3;
    size_t bytes = offsetof(struct party, names);

    for (size_t i = 0; i < cause->link_count && i < CAUSE_MAX_LINKS; i++)
        names[count++] = cause->links[i].name;
    for (size_t i = 0; i < count; i++)
        bytes += strlen(names[i]) + 1;

    struct party *party = calloc(1, sizeof *party + bytes);

    if (!party)
        return NULL;
    party->key_bytes = bytes - offsetof(struct party, nominal_bps);
    party->nominal_bps = cause->nominal_bps;
    party->cause = cause->cause;
    party->link_count = (uint32_t)count - 3;
    party->more_links = cause->more_links;
    party->is_guess = cause->is_guess;

    char *place = party->names;

    for (size_t i = 0; i < count; i++)
        place = stpcpy(place, names[i]) + 1;
    return party;
}

static bool add_party(struct attribution_store *store, const char *tenant, struct party *party)
{
    if (fair_table_allows(&store->party_shares, tenant, 1) &&
        fair_table_add(&store->party_shares, tenant, &party->share, party, 1) &&
        map_put(&store->parties, &party->nominal_bps, party->key_bytes, party))
        return true;
    fair_table_remove(&store->party_shares, &party->share);
    return false;
}

/* The entry holds on to the party, and its party is NULL where there is no room for another. */
static struct entry hold_party(struct attribution_store *store, const char *tenant,
                               const struct explanation_cause *cause)
{
    struct party *fresh = create_party(cause);
    struct party *party =
        fresh ? map_get(&store->parties, &fresh->nominal_bps, fresh->key_bytes) : NULL;

    if (fresh && !party && add_party(store, tenant, fresh))
        party = fresh;
    else
        free(fresh);
    if (party)
        party->entry_count++;
    return (struct entry){party, (float)cause->lost_s, (float)cause->rate_bps};
}

static void enter(struct attribution_store *store, struct slice *slice, const struct entry *item)
{
    struct entry *least = slice->entries;

    for (struct entry *entry = least; entry < slice->entries + SLICE_MAX_ENTRIES; entry++) {
        if (entry->party == item->party) {
            entry->lost_s += item->lost_s;
            entry->rate_bps += (item->rate_bps - entry->rate_bps) * (item->lost_s / entry->lost_s);
            return;
        }
        least = entry->lost_s < least->lost_s ? entry : least;
    }
    if (least->lost_s >= item->lost_s)
        return;
    empty_entry(store, least);
    *least = *item;
    item->party->entry_count++;
}

/* A total never falls, so it can go only by what is known of the job's health by now. */
static enum cause kind_for_total(const struct attribution_store *store, const struct job_key *job,
                                 int64_t second, enum cause kind)
{
    const struct archive_span span = {second * SECOND_NS, (second + 1) * SECOND_NS};

    return kind == CAUSE_SUSPECT && episodes_blames_ranks(episodes_find_fault(
                                        episodes_of(&store->episodes, job), span, 0))
               ? CAUSE_LATE_RANK
               : kind;
}

static void post_loss(struct attribution_store *store, struct job_losses *losses, int64_t second,
                      const struct explanation_cause *cause)
{
    const enum cause kind = cause->cause;
    struct entry item = hold_party(store, losses->key.tenant, cause);

    losses->total.lost_s[kind_for_total(store, &losses->key, second, kind)] += cause->lost_s;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        struct slice *slice = slice_for(losses, tier, second);

        if (!holds(slice, tier, second))
            continue;
        slice->sums.lost_s[kind] += cause->lost_s;
        if (item.party)
            enter(store, slice, &item);
    }
    empty_entry(store, &item);
}

void store_add_loss(struct attribution_store *store, const struct store_slot *slot,
                    const struct explanation_cause *cause)
{
    pthread_mutex_lock(&store->lock);

    struct job_losses *losses = find_job(store, slot);

    if (losses)
        post_loss(store, losses, slot->second, cause);
    pthread_mutex_unlock(&store->lock);
}

bool store_add_health(struct attribution_store *store, const struct record_health *record,
                      int64_t started_ns)
{
    const struct job_key key = job_key_of(record->job, record->tenant);

    pthread_mutex_lock(&store->lock);

    const bool goes_on =
        store_keeps(store, record->job) &&
        episodes_take(&store->episodes, &key, &record->health, started_ns + record->time_ns);

    pthread_mutex_unlock(&store->lock);
    return goes_on;
}

void store_close_second(struct attribution_store *store, int64_t second)
{
    struct job_losses *losses;

    pthread_mutex_lock(&store->lock);
    if (second / tier_seconds[TIER_MINUTES] > store->closed_second / tier_seconds[TIER_MINUTES])
        episodes_expire(&store->episodes, second * SECOND_NS - STORE_MAX_WINDOW_NS);
    store->closed_second = clock_later(store->closed_second, second);
    MAP_FOR_EACH(losses, &store->jobs)
        fair_table_set_ended(&losses->share, losses->last_second < second - ENDED_AFTER_SECONDS);
    pthread_mutex_unlock(&store->lock);
}
