// What the transports send each other. A change of layout must raise the protocol's version.
#include "tests/formats/layout.h"
#include "tests/support/support.h"

extern "C" {
#include "plugin/transport/tcp/connection.h"
#include "plugin/transport/verbs/bank.h"
#include "plugin/transport/verbs/connection.h"
}

// A job that starts in the course of an upgrade has the new plugin on only some of its hosts,
// and must fail with a message rather than misread its peers.
TEST(TransportFormats, KeepTheirLayout)
{
    const std::string folder = TACTUS_SOURCE_DIR "/tests/formats/transports-1/";
    // clang-format off
    const std::map<std::string, uint64_t> layout = {
        VALUE(BLOCK_BYTES), VALUE(LABELS), VALUE(NCCL_REQUESTS), VALUE(MAX_GROUPED),
        SIZE(invitation), PLACE(invitation, secret), PLACE(invitation, address),
        SIZE(greeting), PLACE(greeting, secret), PLACE(greeting, payload),
        SIZE(tcp_frame), PLACE(tcp_frame, bytes), PLACE(tcp_frame, tag),
        PLACE(tcp_frame, sequence), PLACE(tcp_frame, kind), PLACE(tcp_frame, stream_count),
        VALUE(TCP_NOTICE), VALUE(TCP_LAST_NOTICE),
        SIZE(verbs_bank_message), PLACE(verbs_bank_message, count),
        PLACE(verbs_bank_message, addresses),
        SIZE(verbs_offer), PLACE(verbs_offer, address), PLACE(verbs_offer, key),
        PLACE(verbs_offer, capacity_bytes), PLACE(verbs_offer, tag), PLACE(verbs_offer, label),
        SIZE(verbs_address), PLACE(verbs_address, gid), PLACE(verbs_address, queue_pair),
        PLACE(verbs_address, first_packet), PLACE(verbs_address, lid),
        PLACE(verbs_address, link_layer), PLACE(verbs_address, mtu),
        PLACE(verbs_address, traffic_class), PLACE(verbs_address, service_level),
        PLACE(verbs_address, has_ece), SIZE(verbs_introduction), PLACE(verbs_introduction, ece),
    };
    // clang-format on

    EXPECT_THAT(layout, testing::ContainerEq(numbers_in(read_file(folder + "layout.txt"))));
    EXPECT_EQ(TCP_PROTOCOL "\n" VERBS_PROTOCOL "\n", read_file(folder + "protocols.txt"));
}
