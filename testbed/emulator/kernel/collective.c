#include "testbed/emulator/kernel/collective.h"

#include "testbed/emulator/process.h"

enum place {
    FIRST,
    MIDDLE,
    LAST
};

static char *offset_by(char *buffer, int64_t bytes)
{
    return buffer ? buffer + bytes : NULL;
}

static struct share share_of(const struct channel *channel, struct function function,
                             const void *work)
{
    const int64_t first = member_value(work, layout.collective.first_channel);
    const int64_t last = member_value(work, layout.collective.last_channel);
    const enum place place = channel->number == first  ? FIRST
                             : channel->number == last ? LAST
                                                       : MIDDLE;
    int64_t bytes[3];

    for (int i = FIRST; i <= LAST; i++)
        bytes[i] =
            member_value(work, layout.collective.count[i]) * function_element_bytes(&function);

    const int64_t start =
        place == FIRST ? 0 : bytes[FIRST] + (channel->number - first - 1) * bytes[MIDDLE];

    return (struct share){
        .channel = channel,
        .function = function,
        .input = offset_by(member_pointer(work, layout.collective.input), start),
        .output = offset_by(member_pointer(work, layout.collective.output), start),
        .bytes = bytes[place],
        .chunk_bytes = member_value(work, layout.collective.chunk_grains[place]) *
                       protocol_grain_bytes(function.protocol),
        .rank_bytes = bytes[FIRST] + (last - first - 1) * bytes[MIDDLE] + bytes[LAST],
        .root = member_value(work, layout.collective.root),
        .is_registered = member_value(work, layout.collective.is_registered),
        .is_alone_on_host = member_value(work, layout.collective.is_alone_on_host),
    };
}

void collective_run(const struct channel *channel, struct function function, const void *work)
{
    const struct share share = share_of(channel, function, work);

    switch (function.algorithm) {
    case ALGORITHM_RING:
        ring_run(&share);
        break;
    case ALGORITHM_TREE:
        tree_run(&share);
        break;
    case ALGORITHM_PAT:
        pat_run(&share);
        break;
    case ALGORITHM_OTHER:
        give_up("NVLS and CollNet are not emulated");
    }
}
