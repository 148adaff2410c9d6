// What earlier releases wrote must still be read. The fixtures beside this file never change: a new
// version of a format gets a folder of its own (docs/compatibility.md).
#include "tests/formats/layout.h"
#include "tests/support/sender.h"

#include <filesystem>
#include <msgpack.h>
#include <regex>
#include <set>
#include <sstream>

extern "C" {
#include "common/gate/doorbell.h"
#include "common/wire/message.h"
#include "common/wire/record.h"
}

class Formats : public testing::Test
{
protected:
    Formats()
    {
        namespace fs = std::filesystem;

        fs::copy(TACTUS_SOURCE_DIR "/tests/formats", scratch.path(), fs::copy_options::recursive);
        // Git keeps no modes, and a key that others can read or write is refused.
        for (const auto &entry : fs::recursive_directory_iterator(scratch.path("keys-1")))
            fs::permissions(entry, fs::perms::owner_all);
    }

    ~Formats() override
    {
        msgpack_sbuffer_destroy(&buffer);
        msgpack_zone_free(zone);
    }

    std::string fixture(const std::string &name) const
    {
        return read_file(scratch.path(name));
    }

    std::vector<std::string> tactus(std::vector<std::string> words) const
    {
        words.insert(words.begin(), {"env", "--chdir", scratch.path(), kTactus});
        return words;
    }

    // JSON may gain members, but never lose one.
    void expect_members_of(const std::string &name, const Outcome &outcome) const
    {
        ASSERT_EQ(outcome.status, 0) << outcome.err;
        ASSERT_FALSE(members(fixture(name)).empty());
        EXPECT_THAT(members(outcome.out), testing::IsSupersetOf(members(fixture(name))));
    }

    static std::set<std::string> members(const std::string &json)
    {
        static const std::regex name(R"("\w+":)");

        return {std::sregex_token_iterator(json.begin(), json.end(), name), {}};
    }

    const Scratch scratch;
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    msgpack_sbuffer buffer = {};
    struct error error;
};

// Every field of these is set, so one that was renamed or retyped would not come back.
TEST_F(Formats, EachMessageComesBackByteForByte)
{
    for (const std::string type :
         {"report", "orders", "request", "reply", "status", "explanation", "timeline"}) {
        const std::string bytes = fixture("messages-3/" + type + ".msgpack");
        struct message message;

        ASSERT_EQ(message_decode(bytes.data(), bytes.size(), zone, &message, &error), CODEC_DECODED)
            << type << ": " << error.text;
        ASSERT_TRUE(message_encode(&message, &buffer));
        EXPECT_EQ(std::string(buffer.data, buffer.size), bytes) << type;
    }
}

TEST_F(Formats, SavedSettingsComeBackByteForByte)
{
    const std::string bytes = fixture("settings-1/every-field.msgpack");
    setting_list list;

    ASSERT_TRUE(setting_list_decode(bytes.data(), bytes.size(), zone, &list, &error)) << error.text;
    ASSERT_TRUE(setting_list_encode(&list, &buffer));
    EXPECT_EQ(std::string(buffer.data, buffer.size), bytes);
}

TEST_F(Formats, EachRecordComesBackByteForByte)
{
    for (const std::string type :
         {"records/tactus-recording", "records/cable", "records/pattern", "records/collective",
          "records/link", "records/clock", "added-in-0.2/tactus-recording", "added-in-0.2/pattern",
          "added-in-0.2/clock", "added-in-0.2/transfer"}) {
        const std::string bytes = fixture("recording-1/" + type + ".frame");
        const auto *frame = reinterpret_cast<const uint8_t *>(bytes.data());
        struct record record;

        ASSERT_GT(bytes.size(), RECORD_HEAD_BYTES) << type;
        ASSERT_EQ(record_frame_bytes(frame), bytes.size()) << type;
        ASSERT_EQ(record_decode(frame, zone, &record, &error), CODEC_DECODED) << error.text;
        msgpack_sbuffer_clear(&buffer);
        ASSERT_TRUE(record_encode(&record, &buffer));
        EXPECT_EQ(std::string(buffer.data, buffer.size), bytes) << type;
    }
}

TEST_F(Formats, TheNumbersInMessagesKeepTheirMeanings)
{
    // clang-format off
    const std::map<std::string, uint64_t> numbers = {
        VALUE(COLLECTIVE_ALLREDUCE), VALUE(COLLECTIVE_ALLGATHER), VALUE(COLLECTIVE_REDUCESCATTER),
        VALUE(COLLECTIVE_ALLTOALL), VALUE(COLLECTIVE_BROADCAST), VALUE(COLLECTIVE_REDUCE),
        VALUE(COLLECTIVE_SENDRECV), VALUE(MODE_UNSET), VALUE(MODE_OBSERVE), VALUE(MODE_SHADOW),
        VALUE(MODE_ACTIVE), VALUE(REPORT_RUNNING), VALUE(REPORT_STALLED), VALUE(REPORT_DONE),
        VALUE(REPORTING_FULL), VALUE(REPORTING_BRIEF), VALUE(REPORTING_DELEGATED), VALUE(BYPASS_NONE),
        VALUE(BYPASS_NOT_INTERCEPTED), VALUE(BYPASS_REGISTERED), VALUE(STREAM_COLLECTIVES),
        VALUE(STREAM_TRANSFER), VALUE(REQUEST_PING), VALUE(REQUEST_STATUS), VALUE(REQUEST_WHY),
        VALUE(REQUEST_LIMIT), VALUE(REQUEST_MODE), VALUE(REQUEST_AB_TEST), VALUE(LINK_UP),
        VALUE(LINK_DOWN), VALUE(LINK_SOURCE_NIC), VALUE(LINK_SOURCE_SCRAPE), VALUE(LINK_SOURCE_JOBS),
        VALUE(MOBILITY_MOVES), VALUE(MOBILITY_SPLITS), VALUE(PATHS_KNOWN), VALUE(PATHS_UNSTEADY),
        VALUE(HOST_PROBES), VALUE(HOST_IS_STEERED), VALUE(STEERING_ACTIVE), VALUE(STEERING_BACKED_OFF),
        VALUE(REQUEST_TIMELINE), VALUE(WORKER_STOPPED), VALUE(WORKER_GONE), VALUE(DETAIL_LAUNCHES),
        VALUE(DETAIL_PEERS), VALUE(HEALTH_IDLE), VALUE(HEALTH_NEIGHBOUR), VALUE(HEALTH_PACING),
        VALUE(HEALTH_LATE_RANK), VALUE(HEALTH_SLOW_NIC), VALUE(HEALTH_SLOW_LINK),
        VALUE(HEALTH_NOT_LAUNCHED), VALUE(HEALTH_MISMATCH), VALUE(HEALTH_STOPPED), VALUE(HEALTH_GONE),
        VALUE(HEALTH_GPU_STUCK), VALUE(HEALTH_DEAD_NIC), VALUE(HEALTH_DEAD_LINK),
        VALUE(HEALTH_UNEXPLAINED), VALUE(SUSPECT_LINK), VALUE(EPISODE_ONGOING), VALUE(EPISODE_CUT_OFF),
    };
    // clang-format on

    EXPECT_THAT(numbers, testing::ContainerEq(numbers_in(fixture("messages-3/numbers.txt"))));
}

// A running job keeps its plugin through an upgrade, so another layout needs another version.
TEST_F(Formats, ThePageKeepsItsLayout)
{
    // clang-format off
    const std::map<std::string, uint64_t> layout = {
        VALUE(PAGE_MAGIC), VALUE(PAGE_VERSION), VALUE(PAGE_SLOTS), VALUE(PAGE_EVENTS),
        VALUE(PAGE_NICS), VALUE(PAGE_READY), VALUE(PAGE_SEND),
        VALUE(PAGE_DONE), VALUE(PAGE_SLOT_FREE), VALUE(PAGE_SLOT_OPEN), VALUE(PAGE_SLOT_CLOSED),
        VALUE(GATE_FREE), VALUE(GATE_LEASE_NS), VALUE(NAME_BYTES),
        SIZE(page), PLACE(page, magic), PLACE(page, version), PLACE(page, job),
        PLACE(page, slot_count), PLACE(page, nic_count), PLACE(page, receive_nics),
        PLACE(page, nics), PLACE(page, limit),
        PLACE(page, small_bytes), PLACE(page, agent_asleep), PLACE(page, slots),
        SIZE(page_slot), PLACE(page_slot, state), PLACE(page_slot, generation),
        PLACE(page_slot, stream_id), PLACE(page_slot, rank), PLACE(page_slot, size),
        PLACE(page_slot, kind), PLACE(page_slot, counters), PLACE(page_slot, head),
        PLACE(page_slot, gate), PLACE(page_slot, tail), PLACE(page_slot, answered_generation),
        PLACE(page_slot, small_bytes), PLACE(page_slot, events), PLACE(page_slot, transfer),
        SIZE(page_event), PLACE(page_event, type), PLACE(page_event, kind),
        PLACE(page_event, channel), PLACE(page_event, bypass), PLACE(page_event, peer),
        PLACE(page_event, id), PLACE(page_event, bytes), PLACE(page_event, time_ns),
        SIZE(page_nic), PLACE(page_nic, name), PLACE(page_nic, pci_address),
        PLACE(page_nic, speed_bps), PLACE(page_nic, goodput_ppm),
        PLACE(page_counters, collectives), PLACE(page_counters, collective_bytes),
        PLACE(page_counters, sent_bytes), PLACE(page_counters, held_ns),
        PLACE(page_counters, unpaced_chunks), PLACE(page_counters, dropped_events),
        PLACE(page_transfer, peer), PLACE(page_transfer, size_bytes),
        PLACE(page_transfer, deadline_ns), PLACE(page_transfer, is_write),
        PLACE(gate, expiry_ns), PLACE(gate, collective), PLACE(gate, rate_bps),
        PLACE(gate, standing_bps),
        PLACE(page, connection_count), PLACE(page, connection_changes), PLACE(page, connections),
        SIZE(connection_entry), PLACE(connection_entry, state), PLACE(connection_entry, move),
        SIZE(connection_state), PLACE(connection_state, ends), PLACE(connection_state, subflows),
        PLACE(connection_state, meters), SIZE(connection_move), PLACE(connection_move, subflows),
        PLACE(page, gpus), PLACE(page_slot, progress), PLACE(page_counters, shared_sent_bytes),
        VALUE(PAGE_LAUNCHES), VALUE(PAGE_PEERS), VALUE(PAGE_GPUS), VALUE(PEER_CHANNEL_P2P),
        VALUE(PEER_LAUNCHES),
        SIZE(page_progress), PLACE(page_progress, launch_count), PLACE(page_progress, peer_count),
        PLACE(page_progress, gpu), PLACE(page_progress, has_unsure_launches),
        PLACE(page_progress, lacks_peers), PLACE(page_progress, launches),
        PLACE(page_progress, peers),
        SIZE(page_launch), PLACE(page_launch, time_ns), PLACE(page_launch, shape),
        SIZE(page_peer), PLACE(page_peer, rank), PLACE(page_peer, channel),
        PLACE(page_peer, is_relaying), PLACE(page_peer, offered), PLACE(page_peer, completed),
        PLACE(page_peer, posted), PLACE(page_peer, arrived), PLACE(page_peer, consumed),
        PLACE(page_peer, tail_bytes), PLACE(page_peer, tail_begun_ns),
        PLACE(page_peer, all_tails_bytes), PLACE(page_peer, all_tails_ns),
        SIZE(page_gpu), PLACE(page_gpu, pci_address), PLACE(page_gpu, used_ns),
        PLACE(page_gpu, gap_count), PLACE(page_gpu, gaps_ns), PLACE(page_gpu, longest_gap_ns),
        PLACE(page_gpu, at_longest),
        PLACE(gap_totals, time_ns), PLACE(gap_totals, count), PLACE(gap_totals, gaps_ns),
    };
    // clang-format on

    EXPECT_THAT(layout, testing::ContainerEq(numbers_in(fixture("page-4/layout.txt"))));
}

TEST_F(Formats, ARecordingIsStillCountedReplayedAndExplained)
{
    const std::string recording = "recording-1/demo.rec";
    const Outcome inspected = run(tactus({"inspect", recording, "--json"}));
    const Outcome explained = run(tactus({"why", "a", recording, "--json"}));

    expect_members_of("release-0.1/inspect.json", inspected);
    EXPECT_EQ(inspected.err, "");
    EXPECT_EQ(Json(inspected.out)["collectives"]["allreduce"]["count"].number(), 34);
    EXPECT_EQ(Json(inspected.out)["collectives"]["allreduce"]["bytes"].number(), 34 * 2.4e6);
    expect_members_of("release-0.1/why.json", explained);
    EXPECT_EQ(Json(explained.out)["causes"][0]["cause"].string(), "job");
    EXPECT_EQ(Json(run(tactus({"sim", recording, "--json"})).out)["runs"][0]["jobs"].size(), 3u);
}

TEST_F(Formats, AScenarioStillRuns)
{
    const Outcome outcome =
        run(tactus({"sim", "release-0.1/scenario.yaml", "--policy", "fair", "--json"}));
    const Json jobs = Json(outcome.out)["runs"][0]["jobs"];

    expect_members_of("release-0.1/sim.json", outcome);
    EXPECT_EQ(jobs.find("name", "wide")["iterations"].number(), 3);
    // 10MB over two rails of 8Gbps, and two steps' latency.
    EXPECT_NEAR(jobs.find("name", "plain")["solo_comm_s"].number(), 0.005002, 1e-8);
}

TEST_F(Formats, ASchedulerStartsOnOldSettingsAndAdmitsOldKeys)
{
    const Process scheduler(tactus({"scheduler", "--config", "release-0.1/scheduler.yaml"}));
    const Process agent(tactus({"agent", "--scheduler", "ipc://scheduler", "--keys", "keys-1",
                                "--host", "h0", "--socket", "agent", "--sysfs", "."}));
    const auto status = [&](const std::string &key) {
        return run(tactus({"status", "--scheduler", "ipc://scheduler", "--json", "--keys", key}));
    };
    const Sender job("llama", 0, 2);
    int doorbell = -1;

    ASSERT_TRUE(eventually([&] {
        doorbell = doorbell_connect(scratch.path("agent").c_str(), job.fd, &error);
        return doorbell >= 0;
    })) << agent.err();
    // The settings' file has a limit for this job, and a mode that overrules the file of flags.
    EXPECT_TRUE(eventually([&] {
        return Json(status("keys-1").out)["jobs"][0]["limit_bps"].number() == 100e6;
    })) << scheduler.err();
    expect_members_of("release-0.1/status.json", status("keys-1/operator.key"));

    const Json seen(status("keys-1/tenant-1001.key").out);

    EXPECT_EQ(seen["policy"].string(), "fifo");
    EXPECT_EQ(seen["mode"].string(), "active");
    close(doorbell);
}

TEST_F(Formats, EveryCommandAndFlagIsStillThere)
{
    std::istringstream lines(fixture("release-0.1/commands.txt"));
    size_t flags = 0;

    for (std::string line, command; std::getline(lines, line);) {
        std::istringstream words(line);

        words >> command;

        const std::string help = run(tactus({command, "--help"})).out;

        for (std::string flag; words >> flag; flags++)
            EXPECT_THAT(help, testing::HasSubstr("\n  " + flag + " ")) << command;
    }
    EXPECT_GT(flags, 0u);
}
