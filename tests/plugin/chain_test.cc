// A second profiler behind ours.
#include "tests/plugin/rig/nccl.h"

using testing::ElementsAre;
using testing::HasSubstr;

// The version that NCCL speaks, and the newest that the second profiler does.
class Chain : public PluginTest, public testing::WithParamInterface<std::pair<int, int>>
{
protected:
    Chain()
    {
        variables.set("TACTUS_PROFILER=" + library.path);
        leave_in_place();
    }

    std::vector<uint64_t> types_seen() const
    {
        std::vector<uint64_t> types;

        for (int i = 1; i < mock.count; i++)
            types.push_back(mock.events[i].type);
        return types;
    }

    const RankOptions options = {.profiler_version = GetParam().first};
    const bool speaks_v5 = GetParam() == std::pair(5, 5);
    Library library{mock_path("profiler_v" + std::to_string(GetParam().second)),
                    scratch.path("libprofiler.so")};
    mock_profiler &mock = *library.find<mock_profiler>("mock_profiler");
};

INSTANTIATE_TEST_SUITE_P(, Chain,
                         testing::Values(std::pair(4, 5), std::pair(5, 4), std::pair(5, 5)),
                         [](const auto &each) {
                             return "Nccl" + std::to_string(each.param.first) + "Second" +
                                    std::to_string(each.param.second);
                         });

TEST_P(Chain, GivesTheSecondProfilerItsOwnHandlesAndKeepsOurs)
{
    mock.wanted = NCCL_EVENT_PROXY_STEP;
    {
        Rank rank(plugin(), options);
        Op op = rank.start_op(rank.launch({.count = kMiB / 4}), kMiB, kMiB, {.receives = false});

        rank.finish(op);
    }
    ASSERT_THAT(types_seen(), ElementsAre(NCCL_EVENT_GROUP, NCCL_EVENT_COLLECTIVE,
                                          NCCL_EVENT_PROXY_OP, NCCL_EVENT_PROXY_STEP));

    const mock_event *events = mock.events;

    EXPECT_EQ(speaks_v5 ? events[2].group : events[2].parent, &events[1]);
    EXPECT_EQ(events[3].parent, &events[2]);
    EXPECT_EQ(events[4].parent, &events[3]);
    EXPECT_EQ(events[4].states, 3);
    for (int i = 0; i < mock.count; i++) {
        EXPECT_EQ(events[i].stops, 1) << i;
        EXPECT_EQ(events[i].context, i == 0 ? nullptr : &events[0]) << i;
    }
    EXPECT_EQ(describe(agent->events()).at(2), "done allreduce 1048576");
}

TEST_P(Chain, GivesItOnlyWhatItAskedForAndTheAncestorsOfThat)
{
    mock.wanted = NCCL_EVENT_COLLECTIVE | NCCL_EVENT_KERNEL_CHANNEL;

    Rank rank(plugin(), options);
    void *task = rank.launch();
    Op op = rank.start_op(task, kMiB, kMiB);

    EXPECT_TRUE(rank.mask & NCCL_EVENT_KERNEL_CHANNEL);
    EXPECT_TRUE(rank.mask & NCCL_EVENT_PROXY_STEP);
    rank.finish(op);
    rank.stop(rank.start({NCCL_EVENT_KERNEL_CHANNEL, task}, rank.context));
    ASSERT_THAT(types_seen(),
                ElementsAre(NCCL_EVENT_GROUP, NCCL_EVENT_COLLECTIVE, NCCL_EVENT_KERNEL_CHANNEL));
    EXPECT_EQ(mock.events[3].parent, &mock.events[2]);
    EXPECT_EQ(mock.events[3].stops, 1);
}

TEST_P(Chain, FollowsAMaskThatItChangesLater)
{
    Rank rank(plugin(), options);

    rank.allreduce(kMiB);
    EXPECT_EQ(mock.count, 1);
    *mock.mask = NCCL_EVENT_GROUP | NCCL_EVENT_PROXY_CONTROL;
    rank.allreduce(kMiB);
    EXPECT_THAT(types_seen(), ElementsAre(NCCL_EVENT_GROUP));
    EXPECT_TRUE(rank.mask & NCCL_EVENT_PROXY_CONTROL);
}

TEST_P(Chain, NeverHandsItAnotherProcesssPointers)
{
    mock.wanted = NCCL_EVENT_PROXY_STEP;

    Rank rank(plugin(), options);
    Op op = rank.start_relayed_op(reinterpret_cast<void *>(0x7f00dead0000),
                                  reinterpret_cast<void *>(0x7f00beef0000), kMiB, kMiB);

    rank.finish(op);
    ASSERT_THAT(types_seen(), ElementsAre(NCCL_EVENT_PROXY_OP, NCCL_EVENT_PROXY_STEP));
    EXPECT_EQ(mock.events[1].parent, nullptr);
    EXPECT_EQ(mock.events[1].context, &mock.events[0]);
    EXPECT_EQ(mock.events[2].context, &mock.events[0]);
}

TEST_P(Chain, KeepsAnOperationThroughAFloodOfStepsThatNeverStop)
{
    mock.wanted = NCCL_EVENT_PROXY_STEP;

    Rank rank(plugin(), options);
    Op op = rank.start_op(rank.launch(), 4 * kMiB, kMiB);

    for (int i = 0; i < 10000; i++)
        rank.start({NCCL_EVENT_PROXY_STEP, op.handle}, rank.context);
    rank.finish(op);
    EXPECT_EQ(mock.events[3].stops, 1);
    EXPECT_EQ(mock.events[MOCK_PROFILER_EVENTS - 1].stops, 1);
}

TEST_P(Chain, GoesOnWithOneWarningWhenItFailsToStart)
{
    mock.init_result = NCCL_SYSTEM_ERROR;
    Rank(plugin(), options).allreduce(kMiB);
    Rank(plugin(), options).allreduce(kMiB);
    EXPECT_EQ(mock.count, 0);
    EXPECT_EQ(agent->slot(1).counters.sent_bytes, kMiB);
    EXPECT_THAT(logged(NCCL_LOG_WARN), ElementsAre(HasSubstr("failed to start")));
}

TEST_P(Chain, GoesOnWithOneWarningWhenItIsNotThere)
{
    variables.set("TACTUS_PROFILER=nonesuch");
    Rank(plugin(), options).allreduce(kMiB);
    Rank(plugin(), options).allreduce(kMiB);
    EXPECT_EQ(agent->slot(1).counters.sent_bytes, kMiB);
    EXPECT_THAT(logged(NCCL_LOG_WARN), ElementsAre(HasSubstr("libnccl-profiler-nonesuch.so")));
}
