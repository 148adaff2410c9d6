#include "testbed/gpu/expected.h"

#include "common/base/random.h"

uint32_t expected_input(uint32_t rank, size_t index)
{
    return (uint32_t)random_mix(rank, index);
}

static bool is_split(enum collective_kind kind)
{
    return kind == COLLECTIVE_ALLGATHER || kind == COLLECTIVE_REDUCESCATTER ||
           kind == COLLECTIVE_ALLTOALL;
}

size_t expected_count(const struct part *part)
{
    return part->bytes / sizeof(uint32_t) / (is_split(part->kind) ? part->size : 1);
}

size_t expected_output_count(const struct part *part)
{
    switch (part->kind) {
    case COLLECTIVE_ALLGATHER:
    case COLLECTIVE_ALLTOALL:
        return expected_count(part) * part->size;
    case COLLECTIVE_REDUCE:
        return part->position == 0 ? expected_count(part) : 0;
    case COLLECTIVE_SENDRECV:
        return part->position > 0 ? expected_count(part) : 0;
    default:
        return expected_count(part);
    }
}

static uint32_t sum_at(const struct part *part, const uint32_t *ranks, size_t index)
{
    uint32_t sum = 0;

    for (uint32_t position = 0; position < part->size; position++)
        sum += expected_input(ranks[position], index);
    return sum;
}

uint32_t expected_output(const struct part *part, const uint32_t *ranks, size_t index)
{
    const size_t count = expected_count(part);

    switch (part->kind) {
    case COLLECTIVE_ALLGATHER:
        return expected_input(ranks[index / count], index % count);
    case COLLECTIVE_REDUCESCATTER:
        return sum_at(part, ranks, part->position * count + index);
    case COLLECTIVE_ALLTOALL:
        return expected_input(ranks[index / count], part->position * count + index % count);
    case COLLECTIVE_BROADCAST:
        return expected_input(ranks[0], index);
    case COLLECTIVE_SENDRECV:
        return expected_input(ranks[part->position - 1], index);
    default:
        return sum_at(part, ranks, index);
    }
}
