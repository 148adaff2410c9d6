/*
 * Each piece is written over a live page, at the offset that its first two bytes give. Whatever the
 * agent makes of that, its report must be one that a scheduler accepts: it speaks for other jobs
 * too.
 */
#include "agent/host.h"
#include "agent/paths/tracker.h"
#include "tests/fuzz/pieces.h"

#include <unistd.h>

static void check_report(struct host *host, msgpack_zone *zone, int64_t now_ns)
{
    struct message message = {.type = MESSAGE_REPORT};
    msgpack_sbuffer buffer = {0};
    struct error error;

    host_report(host, &message.as.report, now_ns);
    if (!message_encode(&message, &buffer) ||
        message_decode(buffer.data, buffer.size, zone, &message, &error) != CODEC_DECODED)
        abort();
    host_reported(host, true);
    msgpack_sbuffer_destroy(&buffer);
}

/* The highest offsets stand for the connections' entries, which lie beyond all the slots. */
static char *place_of(struct page *page, const uint8_t *piece)
{
    const int first = 0xf800;
    const int offset = piece[0] << 8 | piece[1];

    return offset < first ? (char *)page + offset : (char *)page->connections + (offset - first);
}

/* No probe leaves this program. */
static bool refuse_probe(struct prober *prober, uint32_t slot, const struct probe *probe)
{
    (void)prober;
    (void)slot;
    (void)probe;
    return false;
}

static void end_probe(struct prober *prober, uint32_t slot)
{
    (void)prober;
    (void)slot;
}

/* An empty piece is a second in which the scheduler asks for all that the page has of progress. */
static void ask_for_details(struct host *host, int64_t stamp_ns)
{
    const struct member_order order = {.member = 1,
                                       .wanted_details = DETAIL_LAUNCHES | DETAIL_PEERS,
                                       .wanted_launches = PAGE_LAUNCHES};

    host_obey(host, &(struct orders){.stamp_ns = stamp_ns,
                                     .orders = &order,
                                     .order_count = 1,
                                     .steering = HOST_IS_STEERED});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    const struct page_event collective[] = {
        {.type = PAGE_READY, .id = 1, .bytes = 1000000},
        {.type = PAGE_SEND, .nics = 1, .bytes = 1000000, .peer = 1},
    };
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct error error;
    int fd;
    int64_t now_ns = 100 * SECOND_NS;
    struct page *page = page_create("job", &fd, &error);
    struct page_slot *slot = page_open_slot(page, 1, 0, 2, 0);

    page->nics[0] = (struct page_nic){.name = "eth0"};
    page->nic_count = 1;

    struct host *host = host_create("h0");
    struct process *process = host_attach(host, page, "1000", now_ns, &error);
    struct prober prober = {refuse_probe, end_probe};

    page->connection_count = 4;
    tracker_start(host_tracker(host), &prober, 1);
    tracker_obey(host_tracker(host), &(struct orders){.steering = HOST_IS_STEERED});
    for (struct pieces pieces = {.rest = bytes, .rest_bytes = count}; pieces_next(&pieces);
         now_ns += pieces.piece_bytes == 0 ? SECOND_NS : HOST_RENEWAL_NS) {
        page_publish(slot, collective, COUNT_OF(collective));
        if (pieces.piece_bytes > 2)
            memcpy(place_of(page, pieces.piece), pieces.piece + 2, pieces.piece_bytes - 2);
        page->connection_changes++;
        host_look(host, process, now_ns);
        tracker_serve(host_tracker(host), now_ns);
        check_report(host, zone, now_ns);
        if (pieces.piece_bytes == 0)
            ask_for_details(host, now_ns);
    }
    process->has_ended = true;
    host_detach(host, process, now_ns);
    check_report(host, zone, now_ns);
    host_destroy(host);
    page_unmap(page);
    close(fd);
    msgpack_zone_free(zone);
    return 0;
}
