#include "testbed/emulator/kernel/protocol.h"

#include "common/base/atomic.h"
#include "testbed/emulator/kernel/sizes.h"

#include <string.h>

static const struct format {
    int64_t grain_bytes;
    int64_t data_bytes; /* in a cell */
    int64_t cell_bytes;
    int64_t cells_at_once; /* a sender writes a multiple of this */
} formats[] = {
    [PROTOCOL_LL] = {16, 4, 8, 2},
    [PROTOCOL_LL128] = {1920, 120, 128, 16},
    [PROTOCOL_SIMPLE] = {512, 1, 1, 1},
};

static int64_t cells_for(const struct format *format, int64_t bytes)
{
    return round_up(divide_up(bytes, format->data_bytes), format->cells_at_once);
}

int64_t protocol_grain_bytes(enum protocol protocol)
{
    return formats[protocol].grain_bytes;
}

int64_t protocol_wire_bytes(enum protocol protocol, int64_t bytes)
{
    return cells_for(&formats[protocol], bytes) * formats[protocol].cell_bytes;
}

void protocol_pack(enum protocol protocol, char *slot, const char *data, int64_t bytes,
                   uint64_t flag)
{
    const struct format *format = &formats[protocol];
    const char *end = slot + protocol_wire_bytes(protocol, bytes);

    if (protocol == PROTOCOL_SIMPLE && bytes > 0) {
        memcpy(slot, data, (size_t)bytes);
        return;
    }
    for (int64_t done = 0; slot < end; done += format->data_bytes, slot += format->cell_bytes) {
        if (done < bytes)
            memcpy(slot, data + done, (size_t)smaller(format->data_bytes, bytes - done));
        if (protocol == PROTOCOL_LL)
            store_release((uint32_t *)(slot + format->data_bytes), (uint32_t)flag);
        else
            store_release((uint64_t *)(slot + format->data_bytes), flag);
    }
}

bool protocol_has_arrived(enum protocol protocol, const char *slot, int64_t bytes, uint64_t flag)
{
    const struct format *format = &formats[protocol];

    /* Backwards, since the last to arrive is the likeliest to say no. */
    for (int64_t cell = cells_for(format, bytes) - 1; cell >= 0; cell--) {
        const char *found = slot + cell * format->cell_bytes + format->data_bytes;

        if (load_acquire((const uint32_t *)found) != (uint32_t)flag)
            return false;
    }
    return true;
}

void protocol_unpack(enum protocol protocol, char *data, const char *slot, int64_t bytes)
{
    const struct format *format = &formats[protocol];

    for (int64_t done = 0; done < bytes; done += format->data_bytes, slot += format->cell_bytes)
        memcpy(data + done, slot, (size_t)smaller(format->data_bytes, bytes - done));
}
