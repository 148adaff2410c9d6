#include "plugin/observer/volume.h"

#include "plugin/observer/handle.h"

#include <string.h>

/* A volume keeps the high bits of a float, which are accurate to 0.1%. */
#define BYTES_BITS 17
#define BYTES_SHIFT (31 - BYTES_BITS)

enum protocol {
    PROTOCOL_SIMPLE,
    PROTOCOL_LL,
    PROTOCOL_LL128,
};

union volume {
    uint32_t word;
    struct {
        uint32_t bytes : BYTES_BITS; /* on one connection; in PAT, for each part that crosses it */
        uint32_t protocol : 2;
        uint32_t is_pat : 1;
    };
};

_Static_assert(BYTES_BITS + 3 == HANDLE_VOLUME_BITS, "a volume fills its field of a handle");

static bool is(const char *text, const char *word)
{
    return text && strcmp(text, word) == 0;
}

static uint64_t element_bytes(const char *datatype)
{
    /* "ncclInt8", "ncclBfloat16", "ncclFloat8e4m3". NCCL calls uint8 "Unknown". */
    const char *digit = datatype ? datatype : "";

    while (*digit > '9')
        digit++;
    switch (*digit) {
    case '1':
        return 2;
    case '3':
        return 4;
    case '6':
        return 8;
    default:
        return 1;
    }
}

static enum collective_kind find_kind(const char *function)
{
    static const char *const functions[COLLECTIVE_KINDS] = {
        [COLLECTIVE_ALLREDUCE] = "AllReduce",
        [COLLECTIVE_ALLGATHER] = "AllGather",
        [COLLECTIVE_REDUCESCATTER] = "ReduceScatter",
        [COLLECTIVE_BROADCAST] = "Broadcast",
        [COLLECTIVE_REDUCE] = "Reduce",
    };
    enum collective_kind kind = 0;

    while (kind < COLLECTIVE_KINDS && !(functions[kind] && is(function, functions[kind])))
        kind++;
    return kind;
}

/* NCCL counts one rank's part for these, rather than the whole buffer. */
static bool is_counted_by_part(enum collective_kind kind)
{
    return kind == COLLECTIVE_ALLGATHER || kind == COLLECTIVE_REDUCESCATTER;
}

struct collective_size volume_size(const char *function, size_t count, const char *datatype,
                                   uint32_t ranks)
{
    const enum collective_kind kind = find_kind(function);

    return (struct collective_size){kind, volume_bytes(count, datatype) *
                                              (is_counted_by_part(kind) ? ranks : 1)};
}

uint64_t volume_bytes(size_t count, const char *datatype)
{
    return count * element_bytes(datatype);
}

bool volume_uses_net(const struct nccl_collective_event *event)
{
    return !is(event->algorithm, "NVLS") && !is(event->algorithm, "COLLNET_DIRECT") &&
           !is(event->algorithm, "COLLNET_CHAIN");
}

/* How much of the buffer crosses one edge of the algorithm's graph; 0 where we cannot tell. */
static double edge_share(enum collective_kind kind, const char *algorithm, uint32_t ranks)
{
    const double others = (double)(ranks - 1) / ranks;

    if (is(algorithm, "TREE"))
        return 1;
    if (is(algorithm, "PAT"))
        return 1.0 / ranks;
    if (!is(algorithm, "RING"))
        return 0;
    if (kind == COLLECTIVE_ALLREDUCE)
        return 2 * others;
    return is_counted_by_part(kind) ? others : 1;
}

static union volume spread(double bytes, uint8_t channels)
{
    const float each = (float)(bytes / (channels > 0 ? channels : 1));
    uint32_t bits;

    memcpy(&bits, &each, sizeof bits);
    return (union volume){
        .word = HANDLE_FIELD((bits + (1U << (BYTES_SHIFT - 1))) >> BYTES_SHIFT, BYTES_BITS)};
}

static double unpack_bytes(union volume volume)
{
    const uint32_t bits = (uint32_t)volume.bytes << BYTES_SHIFT;
    float bytes;

    memcpy(&bytes, &bits, sizeof bytes);
    return bytes < (float)INT64_MAX ? bytes : 0;
}

uint32_t volume_of_collective(const struct nccl_collective_event *event,
                              struct collective_size size, uint32_t ranks)
{
    union volume volume = spread(
        (double)size.bytes * edge_share(size.kind, event->algorithm, ranks), event->channels);

    volume.is_pat = is(event->algorithm, "PAT");
    if (is(event->protocol, "LL"))
        volume.protocol = PROTOCOL_LL;
    else if (is(event->protocol, "LL128"))
        volume.protocol = PROTOCOL_LL128;
    return volume.word;
}

uint32_t volume_of_p2p(const struct nccl_p2p_event *event)
{
    return spread((double)volume_bytes(event->count, event->datatype), event->channels).word;
}

/*
 * PAT is a binomial tree for each rank's part, with edges whose lengths are powers of two. Those
 * of one length are every other such step along the ranks. A reduce-scatter sends to higher ranks,
 * and an all-gather to lower.
 */
static uint64_t pat_parts(enum collective_kind kind, uint32_t rank, uint32_t peer, uint32_t ranks)
{
    const uint64_t length =
        (kind == COLLECTIVE_ALLGATHER ? rank + ranks - peer : peer + ranks - rank) % ranks;

    return length > 0 ? (ranks + length - 1) / (2 * length) : 0;
}

/* The low-latency protocols send flags among the data. */
static double wire_factor(union volume volume)
{
    if (volume.protocol == PROTOCOL_LL)
        return 2;
    return volume.protocol == PROTOCOL_LL128 ? 16.0 / 15 : 1;
}

struct op_bytes volume_of_op(uint32_t volume, enum collective_kind kind,
                             const struct nccl_proxy_op_event *op, uint32_t rank, uint32_t ranks)
{
    const union volume packed = {volume};
    const double bound = (double)(uint32_t)op->steps * (uint32_t)op->chunk_bytes;
    const uint64_t parts = packed.is_pat ? pat_parts(kind, rank, (uint32_t)op->peer, ranks) : 1;
    const double bytes = unpack_bytes(packed) * (double)parts;

    return (struct op_bytes){(bytes > 0 ? bytes : bound) * wire_factor(packed),
                             bound * wire_factor(packed)};
}
