/*
 * How bytes lie in a slot. Simple leaves them as they are. LL and LL128 cut them into cells that
 * each end in a flag, which tells the receiver that the cell has arrived.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* NCCL's numbers. */
enum protocol {
    PROTOCOL_LL,
    PROTOCOL_LL128,
    PROTOCOL_SIMPLE,
    PROTOCOLS
};

/* The unit that NCCL gives a chunk's size in. */
int64_t protocol_grain_bytes(enum protocol protocol);

int64_t protocol_wire_bytes(enum protocol protocol, int64_t bytes);

void protocol_pack(enum protocol protocol, char *slot, const char *data, int64_t bytes,
                   uint64_t flag);

/* These are for LL and LL128 only. */
bool protocol_has_arrived(enum protocol protocol, const char *slot, int64_t bytes, uint64_t flag);
void protocol_unpack(enum protocol protocol, char *data, const char *slot, int64_t bytes);
