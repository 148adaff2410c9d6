#include "tests/support/support.h"

#include <msgpack.h>
#include <random>

extern "C" {
#include "common/base/collective.h"
#include "common/wire/message.h"
#include "tests/fuzz/pieces.h"
}

using namespace std::string_literals;

class Wire : public testing::Test
{
protected:
    ~Wire() override
    {
        msgpack_zone_free(zone);
    }

    std::string encode_report()
    {
        const struct message sent = {MESSAGE_REPORT,
                                     {.report = {.session = UINT64_MAX,
                                                 .serial = 2,
                                                 .host = "h0",
                                                 .members = &member,
                                                 .member_count = 1,
                                                 .patterns = &pattern,
                                                 .pattern_count = 1,
                                                 .events = &event,
                                                 .event_count = 1}}};
        msgpack_sbuffer buffer = {};

        EXPECT_TRUE(message_encode(&sent, &buffer));
        std::string bytes(buffer.data, buffer.size);
        msgpack_sbuffer_destroy(&buffer);
        return bytes;
    }

    codec_result decode(const std::string &bytes)
    {
        return message_decode(bytes.data(), bytes.size(), zone, &message, &error);
    }

    report_rank ranks[2] = {{0}, {3}};
    report_send send = {.peer = 1, .share = 1.5};
    report_member member = {.member = 1,
                            .job = "a",
                            .tenant = "7",
                            .size = 4,
                            .goodput = 0.95,
                            .ranks = ranks,
                            .rank_count = 2};
    report_pattern pattern = {.member = 1, .sends = &send, .send_count = 1};
    report_event event = {.member = 1, .kind = COLLECTIVE_ALLTOALL, .bytes = 1 << 20};
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct message message;
    struct error error;
};

TEST_F(Wire, CarriesEveryListOfAReport)
{
    ASSERT_EQ(decode(encode_report()), CODEC_DECODED) << error.text;

    const struct report &report = message.as.report;
    EXPECT_EQ(report.session, UINT64_MAX);
    EXPECT_STREQ(report.members[0].job, "a");
    ASSERT_EQ(report.members[0].rank_count, 2u);
    EXPECT_EQ(report.members[0].ranks[1].rank, 3u);
    EXPECT_EQ(report.patterns[0].sends[0].share, 1.5);
    EXPECT_EQ(report.events[0].kind, COLLECTIVE_ALLTOALL);
    EXPECT_EQ(report.totals_count, 0u);
}

TEST_F(Wire, IgnoresFieldsThatItDoesNotKnow)
{
    // {"new": [1, {"x": nil}], 5: true, "v": 3, "type": "request", "command": 1}
    ASSERT_EQ(decode("\x85\xa3new\x92\x01\x81\xa1x\xc0\x05\xc3\xa1v\x03\xa4type\xa7request\xa7"
                     "command\x01"),
              CODEC_DECODED);
    EXPECT_EQ(message.as.request.command, REQUEST_STATUS);
    EXPECT_STREQ(message.as.request.job, "");
}

TEST_F(Wire, NamesBothVersionsWhenTheyDiffer)
{
    EXPECT_EQ(decode("\x82\xa1v\x01\xa4type\xa7request"), CODEC_OTHER_VERSION);
    EXPECT_THAT(error.text,
                testing::EndsWith(
                    "upgrade the older: it is of version 1, and this Tactus reads version 3"));
}

TEST_F(Wire, NamesAFieldOfTheWrongType)
{
    EXPECT_EQ(decode("\x83\xa1v\x03\xa4type\xa7request\xa8rate_bps\xff"), CODEC_MALFORMED);
    EXPECT_THAT(error.text, testing::HasSubstr("\"rate_bps\""));
}

TEST_F(Wire, NamesAnEnumThatIsOutOfRange)
{
    EXPECT_EQ(decode("\x83\xa1v\x03\xa4type\xa7request\xa4mode\x03"), CODEC_DECODED);
    EXPECT_EQ(decode("\x83\xa1v\x03\xa4type\xa7request\xa4mode\x04"), CODEC_MALFORMED);
    EXPECT_THAT(error.text, testing::HasSubstr("\"mode\""));
}

TEST_F(Wire, RefusesValuesThatCannotBe)
{
    ranks[1].rank = 4;
    EXPECT_EQ(decode(encode_report()), CODEC_MALFORMED);
    ranks[1].rank = 3;
    send.share = NAN;
    EXPECT_EQ(decode(encode_report()), CODEC_MALFORMED);
    send.share = 1;
    event.kind = COLLECTIVE_KINDS;
    EXPECT_EQ(decode(encode_report()), CODEC_MALFORMED);
}

TEST_F(Wire, RefusesAHugeClaimAndDeepNestingWithoutAllocatingForThem)
{
    EXPECT_EQ(decode("\xdd\xff\xff\xff\xff"), CODEC_MALFORMED);
    EXPECT_EQ(decode("\x81\xa1x\xdf\xff\xff\xff\xff\x00"s), CODEC_MALFORMED);
    EXPECT_EQ(decode(std::string(100000, '\x91') + '\x01'), CODEC_MALFORMED);
}

TEST_F(Wire, RefusesEveryTruncationAndSurvivesAnyChange)
{
    const std::string whole = encode_report();
    std::mt19937 random(1);
    int refused = 0;

    for (size_t length = 0; length < whole.size(); length++)
        ASSERT_EQ(decode(whole.substr(0, length)), CODEC_MALFORMED) << length;
    for (int i = 0; i < 20000; i++) {
        std::string changed = whole;

        changed[random() % changed.size()] = char(random());
        refused += decode(changed) != CODEC_DECODED;
    }
    EXPECT_GT(refused, 0);
}

// A seed of another version would leave the fuzzer with nothing to explore, and still pass.
TEST_F(Wire, TheFuzzersSeedHoldsMessagesOfThisVersion)
{
    const std::string seed = read_file(TACTUS_SOURCE_DIR "/tests/fuzz/seeds/message/collision");
    struct pieces pieces = {reinterpret_cast<const uint8_t *>(seed.data()), seed.size()};
    int decoded_count = 0;

    while (pieces_next(&pieces))
        decoded_count += decode({pieces.piece, pieces.piece + pieces.piece_bytes}) == CODEC_DECODED;
    EXPECT_EQ(decoded_count, 7);
}
