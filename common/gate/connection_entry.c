#include "common/gate/connection_entry.h"

#include "common/base/atomic.h"

#include <stddef.h>

typedef uint32_t __attribute__((may_alias)) word;

/* The sequence is odd meanwhile, and may have been left so by a writer that was killed. */
static void write_whole(uint32_t *sequence, void *shared, const void *own, size_t bytes)
{
    const uint32_t odd = load_relaxed(sequence) | 1;

    store_relaxed(sequence, odd);
    /* Each release orders the odd number before the word. */
    for (size_t i = 0; i < bytes / sizeof(word); i++)
        store_release((word *)shared + i, ((const word *)own)[i]);
    store_release(sequence, odd + 1);
}

static bool read_whole(const uint32_t *sequence, uint32_t *last, const void *shared, void *own,
                       size_t bytes)
{
    const uint32_t before = load_acquire(sequence);

    if (before == *last || before % 2 == 1)
        return false;
    /* Each acquire orders the word before the second look at the sequence. */
    for (size_t i = 0; i < bytes / sizeof(word); i++)
        ((word *)own)[i] = load_acquire((const word *)shared + i);
    if (load_relaxed(sequence) != before)
        return false;
    *last = before;
    return true;
}

void connection_entry_write_state(struct connection_entry *entry,
                                  const struct connection_state *state)
{
    write_whole(&entry->state_sequence, &entry->state, state, sizeof *state);
}

void connection_entry_write_move(struct connection_entry *entry, const struct connection_move *move)
{
    write_whole(&entry->move_sequence, &entry->move, move, sizeof *move);
}

bool connection_entry_read_state(const struct connection_entry *entry, uint32_t *sequence,
                                 struct connection_state *state)
{
    struct connection_state copy;

    if (!read_whole(&entry->state_sequence, sequence, &entry->state, &copy, sizeof copy) ||
        copy.mobility >= MOBILITIES || copy.subflows.count > MAX_SUBFLOWS)
        return false;
    *state = copy;
    return true;
}

bool connection_entry_read_move(const struct connection_entry *entry, uint32_t *sequence,
                                struct connection_move *move)
{
    struct connection_move copy;

    if (!read_whole(&entry->move_sequence, sequence, &entry->move, &copy, sizeof copy) ||
        copy.subflows.count > MAX_SUBFLOWS)
        return false;
    *move = copy;
    return true;
}
