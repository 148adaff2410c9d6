// What is joined across jobs, who may see it, and what one job can do to another's health.
#include "tests/analysis/health/fixture.h"

#include <unistd.h>

using testing::ElementsAre;
using testing::IsEmpty;

class Suspects : public Health
{
protected:
    static identity key_of(key_role role, const char *name)
    {
        identity key = {role};

        name_copy(key.name, name);
        return key;
    }

    // On all of four hosts.
    void start_late_job(const char *name, const char *tenant, uint32_t late_rank)
    {
        model_spec spec = job_of(MODEL_DATA, 4);

        spec.name = name;
        spec.tenant = tenant;
        spec.seed = random_mix_text(0, name, strlen(name));
        start_job(spec);
        model_job_slow_gpu(job, late_rank, 1.4);
        pass(15 * SECOND_NS);
    }

    std::vector<std::string> suspects(const identity *key = nullptr)
    {
        const struct status &all = status(key);
        std::vector<std::string> found;

        for (const health_suspect *each = all.suspects; each < all.suspects + all.suspect_count;
             each++)
            found.push_back(std::string(each->name) + " of " + std::to_string(each->jobs) + "/" +
                            std::to_string(each->tenants));
        return found;
    }
};

TEST_F(Suspects, AreJoinedAcrossJobsAndTenants)
{
    start_cluster(4);
    start_late_job("a", "1000", 2);
    start_late_job("b", "1000", 2);
    start_late_job("c", "1001", 2);
    start_late_job("d", "1001", 1);
    EXPECT_THAT(suspects(), ElementsAre("h2 of 3/2", "h1 of 1/1"));
}

TEST_F(Suspects, AreForgottenAfterAnHour)
{
    options.tick_ns = 250 * MILLISECOND_NS;
    start_cluster(4);
    start_late_job("job", "1000", 2);
    for (uint32_t rank = 0; rank < 4; rank++)
        model_job_set_fault(job, rank, MODEL_KILLED);
    pass(3500 * SECOND_NS);
    EXPECT_THAT(suspects(), ElementsAre("h2 of 1/1"));
    pass(200 * SECOND_NS);
    EXPECT_THAT(suspects(), IsEmpty());
}

TEST_F(Suspects, DoNotComeFromATenantsOwnAgents)
{
    const std::string user = std::to_string(geteuid());
    const identity tenant = key_of(ROLE_TENANT, user.c_str());

    start_cluster(4);
    for (uint32_t host = 0; host < 4; host++)
        model_cluster_give_key(cluster, host, &tenant);
    start_late_job("job", user.c_str(), 2);
    EXPECT_EQ(finding(), (Finding{"late_rank", {2}}));
    EXPECT_THAT(suspects(), IsEmpty());
}

TEST_F(Suspects, DoNotComeFromALateRank0)
{
    start_cluster(4);
    start_late_job("job", "1000", 0);
    EXPECT_EQ(finding(), (Finding{"late_rank", {0}}));
    EXPECT_THAT(suspects(), IsEmpty());
}

TEST_F(Suspects, AreShownToAnAgentsKeyOnlyForItsOwnHost)
{
    const identity own = key_of(ROLE_AGENT, "h2");
    const identity other = key_of(ROLE_AGENT, "h3");

    start_cluster(4);
    start_late_job("a", "1000", 2);
    start_late_job("b", "1000", 1);
    EXPECT_THAT(suspects(&own), ElementsAre("h2 of 1/1"));
    EXPECT_THAT(suspects(&other), IsEmpty());
}

TEST_F(Suspects, AndLinksAreHiddenFromATenant)
{
    const identity tenant = key_of(ROLE_TENANT, "1000");

    options.hosts_per_leaf = 2;
    start(job_of(MODEL_DATA, 4));
    model_job_slow_path(job, 1, 2, INFINITY);
    ASSERT_EQ(alarm_within(10), Finding{"dead_link"});
    EXPECT_THAT(links(), testing::Contains(testing::HasSubstr("spine0")));
    EXPECT_THAT(suspects(), IsEmpty()) << "it has yet to last";
    pass(6 * SECOND_NS);
    EXPECT_THAT(suspects(), testing::Contains(testing::HasSubstr("spine0")));

    EXPECT_THAT(links(&tenant), IsEmpty());
    EXPECT_THAT(suspects(&tenant), IsEmpty());
    EXPECT_EQ(health("job", &tenant).connection_count, 1u);
    EXPECT_THAT(health("job", &tenant).text, testing::Not(testing::ContainsRegex("spine|leaf")));
}

class Garbage : public Health
{
protected:
    // Extremes and small numbers get further than random bits do.
    void scribble(void *memory, size_t bytes)
    {
        for (size_t place = 0; place + sizeof(uint64_t) <= bytes; place += sizeof(uint64_t)) {
            const uint64_t bits = random_next(&luck);
            const uint64_t words[] = {bits,      bits >> 61,    bits >> 20,
                                      INT64_MAX, ~(bits >> 61), uint64_t(INT64_MIN)};

            if (random_next(&luck) % 2)
                memcpy(static_cast<char *>(memory) + place,
                       &words[random_next(&luck) % std::size(words)], sizeof(uint64_t));
        }
    }

    void spoil(struct page *page)
    {
        scribble(page->gpus, sizeof page->gpus);
        scribble(&page->slots[0].progress, offsetof(page_progress, peers[8]));
    }

    struct random luck = {1};
};

// The modelled cluster ends the program if a report does not decode.
TEST_F(Garbage, InOneJobsProgressLeavesAnothersHealthAlone)
{
    model_spec spec = job_of(MODEL_DATA, 4);

    spec.name = "spoiled";
    start(spec);

    model_job *spoiled = job;

    for (uint32_t rank = 0; rank < 4; rank++)
        model_job_set_fault(spoiled, rank, MODEL_HANGS);
    start_job(job_of(MODEL_DATA, 4));
    model_job_set_fault(job, 2, MODEL_HANGS);
    for (int round = 0; round < 60; round++) {
        for (uint32_t rank = 0; rank < 4; rank++)
            spoil(model_job_page(spoiled, rank));
        // A new agent reads all anew, and quiet ranks are compared.
        if (round % 20 == 10)
            model_cluster_restart_agent(cluster, 0);
        pass(round % 10 == 9 ? 10 * SECOND_NS : SECOND_NS / 2);
    }
    EXPECT_EQ(finding(), (Finding{"not_launched", {2}}));
    EXPECT_EQ(status().malformed_messages, 0u);
}

TEST_F(Garbage, ForAGapsLengthStillGivesAReportThatDecodes)
{
    start(job_of(MODEL_DATA, 2));
    model_job_page(job, 1)->gpus[0].longest_gap_ns = INT64_MAX;
    model_job_page(job, 1)->gpus[0].at_longest.time_ns = model_job_page(job, 1)->gpus[0].used_ns;
    EXPECT_TRUE(stays_ok(10));
}

TEST_F(Garbage, InTheTailsOfManySlotsStillGivesAReportThatDecodes)
{
    start(job_of(MODEL_DATA, 2));

    struct page *page = model_job_page(job, 1);

    for (int i = 0; i < 20; i++) {
        page_progress &progress = page_open_slot(page, 77, 0, 2, 0)->progress;

        progress.peer_count = PAGE_PEERS - 1;
        for (page_peer &peer : progress.peers)
            peer = {.all_tails_bytes = 1, .all_tails_ns = (UINT64_C(1) << 50) - 1};
    }
    EXPECT_TRUE(stays_ok(5));
    EXPECT_EQ(status().malformed_messages, 0u);
}

TEST_F(Garbage, InManyPeersIsCutToItsTenantsShareOfAReport)
{
    start(job_of(MODEL_DATA, 2));
    for (uint32_t rank = 0; rank < 2; rank++) {
        model_job_set_fault(job, rank, MODEL_HANGS);
        for (uint64_t id = 100; id < 200; id++) {
            page_progress &progress =
                page_open_slot(model_job_page(job, rank), id, rank, 2, 0)->progress;

            progress.peer_count = PAGE_PEERS - 1;
            for (page_peer &peer : progress.peers)
                peer = {.posted = 1};
        }
    }
    pass(3 * SECOND_NS);

    const uint64_t before_bytes = model_cluster_totals(cluster).report_bytes;

    pass(20 * SECOND_NS);

    // A peer takes 9 bytes, and each host has over 50,000.
    const uint64_t bytes = model_cluster_totals(cluster).report_bytes - before_bytes;

    EXPECT_GT(bytes, 2 * 9 * 16000U);
    EXPECT_LT(bytes, 2 * 9 * 25000U);
}

using Messages = Health;

TEST_F(Messages, OfAHealthyJobAreNoMoreForItsProgress)
{
    model_spec spec = job_of(MODEL_PIPELINE, 4, 2);

    spec.publishes_events = true;
    start(spec);

    const model_totals with = model_cluster_totals(cluster);

    spec.hides_progress = true;
    start(spec);

    const model_totals without = model_cluster_totals(cluster);

    EXPECT_EQ(with.reports, without.reports);
    EXPECT_EQ(with.orders, without.orders);
    EXPECT_GT(with.report_bytes, without.report_bytes);
}
