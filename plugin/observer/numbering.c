#include "plugin/observer/numbering.h"

#include "common/base/random.h"
#include "plugin/observer/handle.h"

/* How far from its own place in the table a shape may lie. */
#define MAX_PROBES 16

static struct shape_count *find_count(struct numbering *numbering, uint64_t hash)
{
    const uint32_t shape = (uint32_t)(hash >> 32) | 1;
    struct shape_count *entry;

    for (uint64_t probe = 0; probe < MAX_PROBES; probe++) {
        entry = &numbering->shapes[(hash + probe) % NUMBERING_SHAPES];
        if (entry->shape == shape)
            return entry;
        if (entry->shape == 0)
            break;
    }
    /* Only changing sizes fill the table. Those are not replayed, so all ranks see them. */
    *entry = (struct shape_count){shape, 0};
    return entry;
}

uint32_t numbering_next(struct numbering *numbering, uint64_t shape)
{
    const uint64_t hash = random_mix(shape, 0);

    return HANDLE_FIELD(hash + ++find_count(numbering, hash)->count, HANDLE_ID_BITS);
}

void numbering_note_collective_call(struct numbering *numbering)
{
    numbering->collective_calls++;
    numbering->p2p_groups = 0;
}

uint32_t numbering_next_p2p(struct numbering *numbering)
{
    return HANDLE_FIELD(random_mix(numbering->collective_calls, 1) + ++numbering->p2p_groups,
                        HANDLE_ID_BITS);
}
