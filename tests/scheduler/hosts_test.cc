#include "tests/scheduler/site.h"

using testing::HasSubstr;

class Hosts : public Site
{
protected:
    // Why a job on these hosts is not paced.
    std::string bypass_on(const std::vector<std::string> &hosts)
    {
        const std::string name = "job" + std::to_string(senders.size());

        ready(start_job(name, hosts));
        return job_status(name).bypass_text;
    }

    void start_with(const std::string &hosts)
    {
        start_scheduler("fabric: {hosts: '" + hosts + "', switches: s, cables: [{from: '" + hosts +
                        "', to: s, rate: 1Gbps}]}");
    }
};

TEST_F(Hosts, AnAgentMayGiveAShorterOrALongerName)
{
    start_with("g0.example,g1");
    EXPECT_THAT(bypass_on({"g0", "g1.example"}), HasSubstr("shares no link"));
}

TEST_F(Hosts, AnAgentWhoseNameIsAmbiguousIsNotPlaced)
{
    start_with("g0.a.example,g0.b.example,g1");
    EXPECT_THAT(bypass_on({"g0", "g1"}), HasSubstr("fabric"));
}

TEST_F(Hosts, AgentsOfTwoDomainsAreNotOneHost)
{
    start_with("g[0-2]");
    EXPECT_THAT(bypass_on({"g0.a.example", "g1"}), HasSubstr("shares no link"));
    EXPECT_THAT(bypass_on({"g0.b.example", "g2"}), HasSubstr("fabric"));
}

TEST_F(Hosts, WithoutAFabricNamesThatDifferAreDifferentHosts)
{
    start_scheduler();
    bypass_on({"g0", "g0.example"});
    EXPECT_EQ(fabric.host_count, 2u);
}
