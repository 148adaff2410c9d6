#include "plugin/exports/tickets.h"

#include "common/base/atomic.h"
#include "plugin/observer/handle.h"

#include <stdlib.h>

/*
 * A ticket is a kind, an index and a generation. With 24 bytes an entry, the tables take 768 KiB.
 */
#define KIND_BITS 2
#define INDEX_BITS 13
#define GENERATION_BITS (64 - HANDLE_BITS - KIND_BITS - INDEX_BITS)
#define ENTRIES (1U << INDEX_BITS)

/* After this many entries in use, the next is assumed to have lost its stop event, and reused. */
#define MAX_PROBES 64

struct entry {
    uint64_t word; /* 0 while free */
    struct ticket ticket;
};

static struct table {
    uint32_t issued;
    struct entry entries[ENTRIES];
} * tables;

bool tickets_create(void)
{
    tables = calloc(TICKET_KINDS, sizeof *tables);
    return tables != NULL;
}

static enum ticket_kind kind_of(uint64_t word)
{
    return (enum ticket_kind)HANDLE_FIELD(word >> HANDLE_BITS, KIND_BITS);
}

static struct entry *entry_of(uint64_t word)
{
    return &tables[kind_of(word)].entries[(word >> (HANDLE_BITS + KIND_BITS)) % ENTRIES];
}

static uint64_t next_word(enum ticket_kind kind, void *own_handle)
{
    const uint32_t number = fetch_and_add(&tables[kind].issued, 1);
    /* Generations count from 1, so a word with a ticket differs from NULL and from one without. */
    const uint64_t generation = 1 + number / ENTRIES % ((1U << GENERATION_BITS) - 1);
    const uint64_t ticket = (generation << INDEX_BITS | number % ENTRIES) << KIND_BITS | kind;

    return ticket << HANDLE_BITS | (uintptr_t)tickets_strip(own_handle);
}

void *tickets_issue(enum ticket_kind kind, void *own_handle, struct ticket ticket)
{
    uint64_t word = next_word(kind, own_handle);

    for (int i = 0; kind != TICKET_TASK && i < MAX_PROBES; i++) {
        if (load_relaxed(&entry_of(word)->word) == 0)
            break;
        word = next_word(kind, own_handle);
    }

    struct entry *entry = entry_of(word);

    /* Each release orders what is above it, so a reader that sees a new ticket sees no old word. */
    store_relaxed(&entry->word, 0);
    store_release(&entry->ticket.context, ticket.context);
    store_release(&entry->ticket.handle, ticket.handle);
    store_release(&entry->word, word);
    return (void *)word;
}

struct ticket tickets_find(void *word)
{
    struct entry *entry = entry_of((uintptr_t)word);

    if (!word || load_acquire(&entry->word) != (uintptr_t)word)
        return (struct ticket){0};

    const struct ticket ticket = {load_acquire(&entry->ticket.context),
                                  load_acquire(&entry->ticket.handle)};

    /* Again, in case the entry was taken while we read it. */
    return load_relaxed(&entry->word) == (uintptr_t)word ? ticket : (struct ticket){0};
}

void tickets_release(void *word)
{
    uint64_t expected = (uintptr_t)word;

    if (kind_of(expected) != TICKET_TASK)
        compare_and_swap(&entry_of(expected)->word, &expected, 0);
}

void *tickets_strip(void *word)
{
    return (void *)HANDLE_FIELD((uintptr_t)word, HANDLE_BITS);
}

struct ticket tickets_find_stand_in(void *foreign_context)
{
    const struct table *table = &tables[TICKET_CONTEXT];
    const union handle foreign = {foreign_context};
    const uint32_t issued = load_relaxed(&table->issued);
    void *best = NULL;

    for (uint32_t i = 0; i < issued && i < ENTRIES; i++) {
        const union handle own = {(void *)load_relaxed(&table->entries[i].word)};

        if (own.word && (!best || own.context.id == foreign.context.id))
            best = own.word;
    }
    return tickets_find(best);
}
