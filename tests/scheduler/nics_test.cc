// From the NICs that NCCL chose to the links of the fabric.
#include "tests/scheduler/site.h"

using testing::HasSubstr;

class Rails : public Site
{
protected:
    using Names = std::vector<std::string>;

    // Two hosts under each pair of rail leaves. Each leaf's uplink carries one NIC's worth.
    void start_rails(const std::string &nics = "2")
    {
        start_scheduler("fabric:\n  leaf_spine: {leaves: 4, hosts_per_leaf: 2, rails: 2, nics: " +
                        nics + ", spines: 1, host_link: 1Gbps, spine_link: 1Gbps}\n");
    }

    void start_one_link_each()
    {
        start_scheduler("fabric:\n  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 1, "
                        "host_link: 1Gbps, spine_link: 1Gbps}\n");
    }

    void list(const Names &names, bool is_given = false)
    {
        listed_nics = {.is_given = is_given};
        for (const std::string &name : names)
            name_copy(listed_nics.items[listed_nics.count++].name.text, name.c_str());
    }

    // A rank on each of two hosts, to which NCCL offers some NICs and gives one.
    Job exchange_on(const std::string &job, const Names &hosts, const Names &offered,
                    const std::string &chosen)
    {
        const auto index = std::find(offered.begin(), offered.end(), chosen) - offered.begin();
        Job ranks;

        for (const std::string &host : hosts) {
            Sender &sender = senders.emplace_back(job, uint32_t(ranks.size()), 2);

            sender.offer_nics(offered);
            sender.page->receive_nics = sender.nics = 1U << index;
            attach(host, sender);
            ranks.push_back(&sender);
        }
        ready(ranks);
        return ranks;
    }

    bool take_turns(const Job &a, const Job &b) const
    {
        const double a_bps = a[0]->rate_bps(now_ns);
        const double b_bps = b[0]->rate_bps(now_ns);

        return a_bps > 0 && b_bps > 0 && std::abs(a_bps + b_bps - 1e9) < 1e7;
    }

    void expect_no_orders() const
    {
        for (const Sender &sender : senders)
            EXPECT_TRUE(gate_is_open(&sender.slot->gate));
    }

    std::string reason(const std::string &job)
    {
        return job_status(job).bypass_text;
    }

    const Names kFirst = {"h0", "h2"};
    const Names kSecond = {"h1", "h3"};
    const Names kBoth = {"mlx5_0", "mlx5_1"};
};

TEST_F(Rails, JobsOnOneRailTakeTurnsWhateverNumbersNcclGivesItsDevices)
{
    start_rails();
    list(kBoth);

    const Job a = exchange_on("a", kFirst, kBoth, "mlx5_1");
    const Job b = exchange_on("b", kSecond, {"mlx5_1"}, "mlx5_1");

    EXPECT_TRUE(take_turns(a, b));
}

TEST_F(Rails, JobsOnDifferentRailsOfTheSameHostsRunFree)
{
    start_rails();
    list(kBoth);
    exchange_on("a", kFirst, {"mlx5_0"}, "mlx5_0");
    exchange_on("b", kFirst, {"mlx5_1"}, "mlx5_1");
    expect_no_orders();
    EXPECT_THAT(reason("a"), HasSubstr("shares no link"));
}

TEST_F(Rails, StoragePortsThatNcclIsNotOfferedDoNotMatter)
{
    start_rails();
    list({"mlx5_0", "mlx5_1", "mlx5_2"});

    const Job a = exchange_on("a", kFirst, {"mlx5_0", "mlx5_2"}, "mlx5_2");
    const Job b = exchange_on("b", kSecond, {"mlx5_2", "mlx5_0"}, "mlx5_2");

    EXPECT_TRUE(take_turns(a, b));
}

TEST_F(Rails, TheFabricsNamesPickTheTrainingPortsFromAll)
{
    const Names all = {"mlx5_0", "mlx5_1", "mlx5_2"};

    start_rails("[mlx5_2, mlx5_0]");
    list(all);

    const Job a = exchange_on("a", kFirst, all, "mlx5_2");
    const Job b = exchange_on("b", kSecond, all, "mlx5_2");

    EXPECT_TRUE(take_turns(a, b));
    exchange_on("c", kSecond, all, "mlx5_1");
    EXPECT_THAT(reason("c"), HasSubstr("mlx5_1"));
}

TEST_F(Rails, TheOperatorsListOverrulesTheOrderOfNames)
{
    start_rails();
    list(kBoth, true);

    const Job a = exchange_on("a", kFirst, kBoth, "mlx5_0");

    list({"mlx5_1", "mlx5_0"}, true);
    EXPECT_TRUE(take_turns(a, exchange_on("b", kSecond, kBoth, "mlx5_1")));
}

TEST_F(Rails, AJobWhoseLinkIsUnknownIsNotPacedAndIsToldWhatToList)
{
    start_rails();
    list({"mlx5_0", "mlx5_1", "mlx5_2"});
    exchange_on("a", kFirst, {"mlx5_2"}, "mlx5_2");
    exchange_on("b", kSecond, {"mlx5_2"}, "mlx5_2");
    expect_no_orders();
    EXPECT_THAT(reason("a"), testing::AllOf(HasSubstr("mlx5_2"), HasSubstr("agent --nics")));
}

TEST_F(Rails, ANicThatTheOperatorHasNotListedIsNotTakenForOneThatIs)
{
    start_one_link_each();
    list({"ens1"}, true);
    exchange_on("a", kFirst, {"eno1"}, "eno1");
    EXPECT_THAT(reason("a"), HasSubstr("which link of h2 is eno1"));
}

TEST_F(Rails, ABondIsTakenForAHostsOnlyInterfaceButNotForItsRdmaPort)
{
    start_one_link_each();
    list({"eth0"});
    exchange_on("a", kFirst, {"bond0"}, "bond0");
    EXPECT_THAT(reason("a"), HasSubstr("shares no link"));
    list({"mlx5_0"});
    listed_nics.items->nic.port = 1;
    exchange_on("b", kSecond, {"bond0"}, "bond0");
    EXPECT_THAT(reason("b"), HasSubstr("is bond0"));
}

TEST_F(Rails, AreNotToldByTheOrderOfNamesWhereHostsDisagreeOnIt)
{
    Job job;

    start_rails();
    // On the second host the first rail is down, and a storage port makes up the number.
    for (const Names &names : {kBoth, Names{"mlx5_1", "mlx5_2"}}) {
        Sender &sender = senders.emplace_back("a", uint32_t(job.size()), 2);

        sender.offer_nics(names);
        sender.nics = job.empty() ? 2 : 1;
        attach(kFirst[job.size()], sender);
        job.push_back(&sender);
    }
    ready(job);
    EXPECT_THAT(reason("a"), HasSubstr("which rail mlx5_1 is on"));
}

TEST_F(Rails, AreNotFoldedOntoTheOneLinkOfAFabricThatLacksThem)
{
    start_one_link_each();
    list(kBoth);
    exchange_on("a", kFirst, kBoth, "mlx5_0");
    exchange_on("b", kSecond, kBoth, "mlx5_1");
    expect_no_orders();
    EXPECT_THAT(reason("a"), HasSubstr("--nics and --rails"));
}

TEST_F(Rails, AreNotFoldedEvenWhereEachJobIsOfferedOnlyOne)
{
    start_one_link_each();

    const Job a = exchange_on("a", kFirst, {"eth0"}, "eth0");
    const Job b = exchange_on("b", kFirst, {"eth1"}, "eth1");

    expect_no_orders();
    EXPECT_THAT(reason("a"), HasSubstr("--nics and --rails"));
    detach("h0", *b[0]);
    detach("h2", *b[1]);
    exchange();
    EXPECT_THAT(reason("a"), HasSubstr("shares no link"));
}

TEST_F(Rails, AFusedDeviceMayFillBothOfItsPorts)
{
    start_rails();

    Job jobs[2];

    for (const int i : {0, 1}) {
        jobs[i] = exchange_on(i ? "b" : "a", i ? kSecond : kFirst, kBoth, "mlx5_0");
        done(jobs[i]);
        for (Sender *sender : jobs[i])
            sender->page->receive_nics = sender->nics = 3;
    }
    ready(jobs[0]);
    ready(jobs[1]);
    EXPECT_NEAR(jobs[0][0]->rate_bps(now_ns) + jobs[1][0]->rate_bps(now_ns), 2e9, 2e7);
}

TEST_F(Rails, ASendArrivesOnTheNicThatItsPeerListensOn)
{
    start_rails();

    // Both leave by rails of their own, and meet on the way down to the second.
    const Job a = exchange_on("a", kFirst, kBoth, "mlx5_0");
    const Job b = exchange_on("b", kSecond, kBoth, "mlx5_1");

    expect_no_orders();
    a[1]->page->receive_nics = 2;
    ring();
    EXPECT_TRUE(take_turns(a, b));
}

TEST_F(Rails, ARingThatSpreadsOverThemMustBeLargerToBeWorthReporting)
{
    start_scheduler("fabric:\n  leaf_spine: {leaves: 8, hosts_per_leaf: 2, rails: 8, spines: 1, "
                    "host_link: 400Gbps, spine_link: 400Gbps}\n");

    const Names eight = {"a", "b", "c", "d", "e", "f", "g", "h"};
    const Job job = exchange_on("a", {"h0", "h1"}, eight, "a");

    pass(SECOND_NS);
    EXPECT_EQ(job[0]->page->small_bytes, 10000000U);
    EXPECT_EQ(job[0]->slot->small_bytes, 0U);
    job[0]->nics = 0xff;
    ready(job);
    pass(SECOND_NS);
    EXPECT_EQ(job[0]->slot->small_bytes, 80000000U);
}

TEST_F(Site, AJobWhoseSendsCannotBeHeldIsNotCountedOnAndIsToldWhy)
{
    const std::pair<bypass_reason, const char *> cases[] = {
        {BYPASS_REGISTERED, "NCCL_GRAPH_REGISTER=0"}, {BYPASS_NOT_INTERCEPTED, "tactus doctor"}};

    start_scheduler();

    const Job job = start_job("a", {"h0", "h1"});
    const Job other = start_job("other", {"h0", "h1"});

    for (const auto &[bypass, remedy] : cases) {
        job[1]->bypass = bypass;
        ready(job);
        ready(other);
        EXPECT_THAT(job_status("a").bypass_text, HasSubstr(remedy));
        EXPECT_EQ(other[0]->rate_bps(now_ns), 0);
    }
    job[1]->bypass = BYPASS_NONE;
    ready(job);
    EXPECT_GT(other[0]->rate_bps(now_ns), 0);
}
