/* Each piece is a message to a scheduler. Whatever that sends must be a valid message. */
#include "engine/policy/policy.h"
#include "engine/registry.h"
#include "scheduler/scheduler.h"
#include "tests/fuzz/pieces.h"

static bool check_sent(void *zone, const struct peer *peer, const struct message *message)
{
    msgpack_sbuffer buffer = {0};
    struct message decoded;
    struct error error;

    (void)peer;
    if (!message_encode(message, &buffer) ||
        message_decode(buffer.data, buffer.size, zone, &decoded, &error) != CODEC_DECODED)
        abort();
    msgpack_sbuffer_destroy(&buffer);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct fabric fabric = {0};
    struct error error;
    const struct scheduler_options options = {
        .fabric = &fabric,
        .engine = {.policy = policy_find("tactus", &error),
                   .control_delay_ns = 200 * MICROSECOND_NS},
        .mode = MODE_ACTIVE,
        .send = check_sent,
        .context = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE),
    };
    int64_t now_ns = SECOND_NS;
    struct scheduler *scheduler = scheduler_create(&options, now_ns, now_ns, &error);

    for (struct pieces pieces = {.rest = bytes, .rest_bytes = count}; pieces_next(&pieces);) {
        struct message message;

        now_ns += pieces.piece_bytes == 0 ? SECOND_NS : 10 * MILLISECOND_NS;
        if (message_decode(pieces.piece, pieces.piece_bytes, zone, &message, &error) ==
            CODEC_DECODED)
            scheduler_take(scheduler, &(struct peer){0}, &message, now_ns);
        scheduler_settle(scheduler, now_ns);
    }
    scheduler_destroy(scheduler);
    fabric_clear(&fabric);
    msgpack_zone_free(options.context);
    msgpack_zone_free(zone);
    return 0;
}
