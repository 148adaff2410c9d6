#include "tests/scheduler/site.h"

#include <csignal>
#include <filesystem>
#include <sys/resource.h>

using testing::HasSubstr;

TEST_F(Collision, JobsCanBeSwitchedOnOneByOneAndOffAllAtOnce)
{
    ask({.command = REQUEST_MODE, .mode = MODE_OBSERVE});
    ask({.command = REQUEST_MODE, .job = "first", .mode = MODE_ACTIVE});
    EXPECT_TRUE(is_free());
    EXPECT_THAT(job_status("second").bypass_text, HasSubstr("only observed"));
    ask({.command = REQUEST_MODE, .job = "second", .mode = MODE_ACTIVE});
    EXPECT_TRUE(is_paced());
    ask({.command = REQUEST_MODE, .mode = MODE_OBSERVE});
    EXPECT_TRUE(is_free());
    EXPECT_EQ(job_status("first").mode, MODE_OBSERVE);
}

TEST_F(Collision, AJobThatWasKeptOutStaysOutUntilItIsLetIn)
{
    ask({.command = REQUEST_MODE, .job = "first", .mode = MODE_OBSERVE});
    ask({.command = REQUEST_MODE, .mode = MODE_ACTIVE});
    EXPECT_TRUE(is_free());
    ask({.command = REQUEST_MODE, .job = "first", .mode = MODE_UNSET});
    EXPECT_TRUE(is_paced());
}

TEST_F(Collision, ASettingForAnAbsentJobWaitsAndItsWithdrawalDoesNot)
{
    const char *absent = "no job named later is running";

    EXPECT_THAT(ask({REQUEST_LIMIT, "later", 1000000}).as.reply.text,
                HasSubstr("the setting waits"));
    EXPECT_STREQ(ask({REQUEST_LIMIT, "later", 0}).as.reply.text, absent);
    EXPECT_STREQ(ask({REQUEST_MODE, "later", 0, MODE_UNSET}).as.reply.text, absent);
}

TEST_F(Collision, ALimitOnAnAbsentJobSaysSoInAnyMode)
{
    ask({.command = REQUEST_MODE, .mode = MODE_OBSERVE});
    EXPECT_THAT(ask({REQUEST_LIMIT, "typo", 1000000}).as.reply.text,
                HasSubstr("no job named typo"));
}

TEST(Ctl, AnswersAnUnknownModeWithAllThatThereAre)
{
    EXPECT_THAT(run({kTactus, "ctl", "--scheduler", "ipc://unused", "mode", "off"}).err,
                HasSubstr("use observe, shadow, active or default"));
}

TEST_F(Site, ShadowWorksOutOrdersAndObserveDoesNot)
{
    options.mode = MODE_OBSERVE;
    start_scheduler();
    const Job a = start_job("a", {"h0", "h1"});

    ready(a);
    ready(start_job("b", {"h0", "h1"}));
    EXPECT_EQ(job_status("a").orders, 0u);
    ask({.command = REQUEST_MODE, .mode = MODE_SHADOW});
    EXPECT_GT(job_status("a").orders, 0u);
    EXPECT_TRUE(gate_is_open(&a[0]->slot->gate));
}

TEST_F(Collision, AReleasedHostFreesItsJobsThereAtOnceAndElsewhereWhenItCan)
{
    is_scheduler_frozen = true;
    host_release(agents["h0"].host, true);
    EXPECT_TRUE(is_free());
    is_scheduler_frozen = false;
    exchange();
    EXPECT_EQ(first[1]->rate_bps(now_ns), 0);
    EXPECT_THAT(job_status("first").bypass_text, HasSubstr("h0 has released it"));
    host_release(agents["h0"].host, false);
    exchange();
    EXPECT_TRUE(is_paced());
}

TEST_F(Collision, AgentsCarrySettingsToANewScheduler)
{
    ask({.command = REQUEST_LIMIT, .job = "first", .rate_bps = 5000000});
    ask({.command = REQUEST_MODE, .job = "second", .mode = MODE_SHADOW});
    start_scheduler();
    pass(2 * GATE_LEASE_NS);
    EXPECT_EQ(first[0]->limit_bps(now_ns), 5e6);
    EXPECT_EQ(job_status("second").mode, MODE_SHADOW);
}

TEST_F(Collision, AnAgentThatMissedTheLiftingOfALimitDoesNotBringItBack)
{
    ask({.command = REQUEST_LIMIT, .job = "first", .rate_bps = 5000000});
    agents["h0"].is_frozen = true;
    ask({.command = REQUEST_LIMIT, .job = "first"});
    agents["h0"].inbox.clear();
    agents["h0"].is_frozen = false;
    start_scheduler();
    pass(2 * GATE_LEASE_NS, {first, second});
    EXPECT_EQ(first[0]->limit_bps(now_ns), 0);
    EXPECT_TRUE(is_paced());
}

TEST_F(Collision, TheClustersModeSurvivesARestartUnlessItIsStartedInAnother)
{
    ask({.command = REQUEST_MODE, .mode = MODE_OBSERVE});
    start_scheduler();
    pass(HOST_HEARTBEAT_NS);
    EXPECT_EQ(status().mode, MODE_OBSERVE);
    options.mode = MODE_SHADOW;
    start_scheduler();
    pass(HOST_HEARTBEAT_NS);
    EXPECT_EQ(status().mode, MODE_SHADOW);
}

TEST_F(Collision, AStepUpThatARestartOverruledDoesNotComeBack)
{
    const auto restart_in = [&](enum mode mode) {
        options.mode = mode;
        start_scheduler();
        pass(2 * HOST_HEARTBEAT_NS, {first, second});
    };

    restart_in(MODE_OBSERVE);
    ask({.command = REQUEST_MODE, .mode = MODE_ACTIVE});
    restart_in(MODE_OBSERVE);
    EXPECT_EQ(status().mode, MODE_ACTIVE);
    restart_in(MODE_ACTIVE);
    restart_in(MODE_OBSERVE);
    EXPECT_EQ(status().mode, MODE_OBSERVE);
}

TEST_F(Site, NorDoesAStateFileBringAnOverruledStepUpBack)
{
    const std::string path = scratch.path("state");

    options.settings_path = path.c_str();
    options.mode = MODE_OBSERVE;
    start_scheduler();
    ask({.command = REQUEST_MODE, .mode = MODE_ACTIVE});
    for (const enum mode mode : {MODE_SHADOW, MODE_OBSERVE}) {
        options.mode = mode;
        start_scheduler();
        pass(2 * SECOND_NS);
        EXPECT_EQ(status().mode, mode);
    }
}

TEST_F(Collision, AJobThatWasTakenDownWithTheClusterDoesNotRiseAboveIt)
{
    ask({.command = REQUEST_MODE, .job = "first", .mode = MODE_ACTIVE});
    ask({.command = REQUEST_MODE, .mode = MODE_OBSERVE});
    options.mode = MODE_SHADOW;
    start_scheduler();
    pass(HOST_HEARTBEAT_NS, {first, second});
    EXPECT_EQ(job_status("first").mode, MODE_SHADOW);
    ask({.command = REQUEST_MODE, .mode = MODE_UNSET});
    EXPECT_EQ(job_status("first").mode, MODE_SHADOW);
}

TEST_F(Site, AStateFileKeepsSettingsThatNoAgentHas)
{
    const std::string path = scratch.path("folder/state");

    std::filesystem::create_directory(scratch.path("folder"));
    options.settings_path = path.c_str();
    start_scheduler();
    ask({.command = REQUEST_LIMIT, .job = "later", .rate_bps = 5000000});
    start_scheduler();
    EXPECT_EQ(start_job("later", {"h0"})[0]->limit_bps(now_ns), 5e6);

    std::filesystem::remove_all(scratch.path("folder"));
    EXPECT_THAT(ask({.command = REQUEST_MODE, .mode = MODE_OBSERVE}).as.reply.text,
                HasSubstr("not saved"));
    EXPECT_EQ(status().mode, MODE_OBSERVE);
}

TEST_F(Site, ASchedulerStartsOnAFullDiskAndSavesItsSettingsWhenThereIsRoom)
{
    const std::string path = scratch.path("state");
    const auto handler = signal(SIGXFSZ, SIG_IGN);
    rlimit room;

    getrlimit(RLIMIT_FSIZE, &room);

    const rlimit none = {0, room.rlim_max};

    options.settings_path = path.c_str();
    setrlimit(RLIMIT_FSIZE, &none);
    start_scheduler();

    const std::string remark =
        scheduler ? ask({.command = REQUEST_MODE, .mode = MODE_SHADOW}).as.reply.text : "";

    pass(2 * SECOND_NS);
    setrlimit(RLIMIT_FSIZE, &room);
    signal(SIGXFSZ, handler);
    ASSERT_THAT(remark, HasSubstr("not saved yet"));
    pass(SECOND_NS + GATE_LEASE_NS);
    start_scheduler();
    EXPECT_EQ(status().mode, MODE_SHADOW);
}

TEST_F(Site, AStateFileThatCouldNeverBeWrittenIsRefusedAtTheStart)
{
    const std::string path = scratch.path("absent/state");

    options.settings_path = path.c_str();
    EXPECT_FALSE(scheduler_create(&options, now_ns, now_ns, &error));
    EXPECT_THAT(error.text, HasSubstr(path + ": cannot write"));
}

TEST_F(Site, AStateFileThatIsSomethingElseIsLeftAsItIs)
{
    const std::string path = scratch.write("notes", "mine");

    options.settings_path = path.c_str();
    EXPECT_FALSE(scheduler_create(&options, now_ns, now_ns, &error));
    EXPECT_THAT(error.text, HasSubstr(path));
    EXPECT_EQ(read_file(path), "mine");
}

TEST_F(Collision, AnAbandonedAbTestEndsByItself)
{
    ask({.command = REQUEST_AB_TEST, .mode = MODE_OBSERVE, .duration_ns = GATE_LEASE_NS});
    EXPECT_TRUE(is_free());
    EXPECT_TRUE(ask({.command = REQUEST_AB_TEST, .mode = MODE_ACTIVE}).as.reply.refused);
    pass(2 * GATE_LEASE_NS, {first, second});
    EXPECT_TRUE(is_paced());
}

TEST_F(Collision, AChangeOfModeEndsAnAbTest)
{
    ask({.command = REQUEST_AB_TEST, .mode = MODE_ACTIVE, .duration_ns = SECOND_NS});
    ask({.command = REQUEST_MODE, .mode = MODE_OBSERVE});
    EXPECT_TRUE(
        ask({.command = REQUEST_AB_TEST, .mode = MODE_ACTIVE, .continues = true}).as.reply.refused);
    EXPECT_TRUE(is_free());
}
