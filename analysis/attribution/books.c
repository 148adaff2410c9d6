#include "analysis/attribution/account.h"

/* Bounds on memory: an account is 56 KB once its job has run for two hours, and a party 300 B. */
#define MAX_ACCOUNTS 2048
#define MAX_PARTIES 65536

/* No record says that a job has ended. One that is silent for longer than most iterations has. */
#define ENDED_AFTER_SECONDS 10

static const int64_t tier_seconds[TIERS] = {[TIER_SECONDS] = 1, [TIER_MINUTES] = 60};

struct books *books_create(const char *only_job)
{
    struct books *books = malloc(sizeof *books);

    if (books)
        *books = (struct books){.only_job = only_job,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .account_shares.capacity = MAX_ACCOUNTS,
                                .party_shares.capacity = MAX_PARTIES};
    return books;
}

bool books_keep(const struct books *books, const char *job)
{
    return !books->only_job || strcmp(books->only_job, job) == 0;
}

static void empty_entry(struct books *books, struct entry *entry)
{
    struct party *party = entry->party;

    *entry = (struct entry){0};
    if (!party || --party->entry_count > 0)
        return;
    map_remove(&books->parties, &party->nominal_bps, party->key_bytes);
    fair_table_remove(&books->party_shares, &party->share);
    free(party);
}

static void empty_slice(struct books *books, struct slice *slice)
{
    if (slice->sums.collectives == 0)
        return;
    for (size_t i = 0; i < SLICE_MAX_ENTRIES; i++)
        empty_entry(books, &slice->entries[i]);
    *slice = (struct slice){0};
}

static void close_account(struct books *books, struct account *account)
{
    for (enum tier tier = 0; tier < TIERS; tier++) {
        for (size_t i = 0; i < ACCOUNT_SLICES; i++)
            empty_slice(books, &account->slices[tier][i]);
    }
    map_remove(&books->accounts, &account->key, sizeof account->key);
    fair_table_remove(&books->account_shares, &account->share);
    free(account);
}

void books_destroy(struct books *books)
{
    struct account *account;

    if (!books)
        return;
    MAP_FOR_EACH(account, &books->accounts)
        close_account(books, account);
    free(books);
}

static void close_expired(struct books *books, int64_t second)
{
    struct account *account;

    MAP_FOR_EACH(account, &books->accounts) {
        if (account->last_second < second - BOOKS_LONGEST_WINDOW_NS / SECOND_NS)
            close_account(books, account);
    }
}

static bool make_room(struct books *books, const struct books_page *page)
{
    struct account *victim = fair_table_victim(&books->account_shares, page->tenant, 1);

    if (victim)
        close_account(books, victim);
    if (!fair_table_has_room(&books->account_shares, page->tenant, 1))
        return false;
    close_expired(books, page->second);
    return true;
}

static struct account *find_account(const struct books *books, const struct books_page *page)
{
    const struct account_key key = account_key(page->job, page->tenant);

    return map_get(&books->accounts, &key, sizeof key);
}

static struct account *open_account(struct books *books, const struct books_page *page)
{
    struct account *account = find_account(books, page);

    if (account || !books_keep(books, page->job) || !make_room(books, page))
        return account;
    account = calloc(1, sizeof *account);
    if (!account)
        return NULL;
    account->key = account_key(page->job, page->tenant);
    if (fair_table_add(&books->account_shares, page->tenant, &account->share, account, 1) &&
        map_put(&books->accounts, &account->key, sizeof account->key, account))
        return account;
    close_account(books, account);
    return NULL;
}

static struct slice *slice_for(struct account *account, enum tier tier, int64_t second)
{
    return &account->slices[tier][second / tier_seconds[tier] % ACCOUNT_SLICES];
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

static void note_run(struct account *account, const struct books_page *page)
{
    struct window *runs = account->runs;

    if (account->run_count == 0 || page->job_run > account->job_run) {
        if (account->run_count == ACCOUNT_MAX_RUNS) {
            runs[1].first_second = runs[0].first_second;
            memmove(runs, runs + 1, --account->run_count * sizeof *runs);
        }
        runs[account->run_count++] = (struct window){page->second, page->second};
        account->job_run = page->job_run;
    }

    struct window *run = &runs[account->run_count - 1];

    if (page->job_run == account->job_run)
        run->first_second = clock_earlier(run->first_second, page->second);
    run->last_second = clock_later(run->last_second, page->second);
}

void books_post_work(struct books *books, const struct books_page *page, uint64_t collectives,
                     double solo_s)
{
    pthread_mutex_lock(&books->lock);

    struct account *account = open_account(books, page);

    for (enum tier tier = 0; account && tier < TIERS; tier++) {
        struct slice *slice = slice_for(account, tier, page->second);

        if (!holds(slice, tier, page->second)) {
            /* Where two schedulers recorded by turns, the seconds do not come in order. */
            if (slice->first_second > page->second)
                continue;
            empty_slice(books, slice);
            slice->first_second = page->second;
        }
        slice->first_second = clock_earlier(slice->first_second, page->second);
        slice->last_second = clock_later(slice->last_second, page->second);
        add_work(&slice->sums, collectives, solo_s);
    }
    if (account) {
        account->last_second = clock_later(account->last_second, page->second);
        note_run(account, page);
        add_work(&account->total, collectives, solo_s);
        fair_table_set_ended(&account->share, false);
    }
    pthread_mutex_unlock(&books->lock);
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
    party->cause = cause_from_name(cause->cause);
    party->link_count = (uint32_t)count - 3;
    party->more_links = cause->more_links;
    party->is_guess = cause->is_guess;

    char *place = party->names;

    for (size_t i = 0; i < count; i++)
        place = stpcpy(place, names[i]) + 1;
    return party;
}

static bool add_party(struct books *books, const char *tenant, struct party *party)
{
    if (fair_table_allows(&books->party_shares, tenant, 1) &&
        fair_table_add(&books->party_shares, tenant, &party->share, party, 1) &&
        map_put(&books->parties, &party->nominal_bps, party->key_bytes, party))
        return true;
    fair_table_remove(&books->party_shares, &party->share);
    return false;
}

/* The entry holds on to the party, and its party is NULL where there is no room for another. */
static struct entry hold_party(struct books *books, const char *tenant,
                               const struct explanation_cause *cause)
{
    struct party *fresh = create_party(cause);
    struct party *party =
        fresh ? map_get(&books->parties, &fresh->nominal_bps, fresh->key_bytes) : NULL;

    if (fresh && !party && add_party(books, tenant, fresh))
        party = fresh;
    else
        free(fresh);
    if (party)
        party->entry_count++;
    return (struct entry){party, (float)cause->lost_s, (float)cause->rate_bps};
}

static void enter(struct books *books, struct slice *slice, const struct entry *item)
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
    empty_entry(books, least);
    *least = *item;
    item->party->entry_count++;
}

static void post_loss(struct books *books, struct account *account, int64_t second,
                      const struct explanation_cause *cause)
{
    const enum cause kind = cause_from_name(cause->cause);
    struct entry item = hold_party(books, account->key.tenant, cause);

    account->total.lost_s[kind] += cause->lost_s;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        struct slice *slice = slice_for(account, tier, second);

        if (!holds(slice, tier, second))
            continue;
        slice->sums.lost_s[kind] += cause->lost_s;
        if (item.party)
            enter(books, slice, &item);
    }
    empty_entry(books, &item);
}

void books_post_loss(struct books *books, const struct books_page *page,
                     const struct explanation_cause *cause)
{
    pthread_mutex_lock(&books->lock);

    struct account *account = find_account(books, page);

    if (account)
        post_loss(books, account, page->second, cause);
    pthread_mutex_unlock(&books->lock);
}

void books_close_second(struct books *books, int64_t second)
{
    struct account *account;

    pthread_mutex_lock(&books->lock);
    books->closed_second = clock_later(books->closed_second, second);
    MAP_FOR_EACH(account, &books->accounts)
        fair_table_set_ended(&account->share, account->last_second < second - ENDED_AFTER_SECONDS);
    pthread_mutex_unlock(&books->lock);
}
