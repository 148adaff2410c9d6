// `doctor` names the transport that NCCL would pick, and `run` leaves NCCL all that it could pick.
#include "tests/cli/launch/site.h"

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

struct Transport : testing::Test, Site {
    std::string doctor_says(const std::vector<std::string> &more = {}) const
    {
        return run({kTactus, "doctor"}, more).out;
    }

    std::string job_sees(const std::vector<std::string> &more) const
    {
        return run({kTactus, "run", "env"}, more).out;
    }

    void add_port(const std::string &device, const std::string &layer = "InfiniBand",
                  const std::string &state = "4: ACTIVE") const
    {
        scratch.write("sys/class/infiniband/" + device + "/ports/1/state", state + "\n");
        scratch.write("sys/class/infiniband/" + device + "/ports/1/link_layer", layer + "\n");
    }

    static auto is_tcp_because(const std::string &cause)
    {
        return AllOf(HasSubstr("ok       transport  NCCL's own Socket"),
                     HasSubstr("warning  transport  TCP on a host with RDMA, because " + cause));
    }

    static auto is_ib()
    {
        return AllOf(HasSubstr("ok       transport  NCCL's own IB"),
                     Not(HasSubstr("failure  transport")), Not(HasSubstr("TCP")));
    }
};

TEST_F(Transport, NcclsOwnIbTakesOnlyActiveInfinibandAndEthernetPorts)
{
    add_port("mlx5_0", "InfiniBand", "5: ACTIVE_DEFER");
    EXPECT_THAT(doctor_says(), is_tcp_because("no port is active"));
    add_port("efa_0", "Unknown");
    EXPECT_THAT(doctor_says(), is_tcp_because("no net plugin was found for these NICs"));
    add_port("mlx5_1", "Ethernet");
    EXPECT_THAT(doctor_says(), AllOf(is_ib(), HasSubstr("NICs       mlx5_1:1\n")));
}

TEST_F(Transport, EachSettingThatLeadsToTcpIsNamed)
{
    add_port("mlx5_ib0");

    for (const char *list : {"mlx5_0,mlx5_1", "=mlx5", "^mlx5", "mlx5_ib0:2", "\"mlx5_ib0\""})
        EXPECT_THAT(doctor_says({std::string("NCCL_IB_HCA=") + list}),
                    is_tcp_because("NCCL_IB_HCA"));
    EXPECT_THAT(doctor_says({"NCCL_IB_DISABLE=1 # for now"}), is_tcp_because("NCCL_IB_DISABLE"));
    EXPECT_THAT(doctor_says({"NCCL_IB_DISABLE=true"}), is_ib());
    EXPECT_THAT(doctor_says({"NCCL_NET=socket"}), is_tcp_because("NCCL_NET"));
    EXPECT_THAT(doctor_says({"NCCL_NET="}), HasSubstr("failure  transport  NCCL_NET= names no"));
}

TEST_F(Transport, AnEmptyPortMeansAnyOnlyToALaterNccl)
{
    add_port("mlx5_0");

    EXPECT_THAT(doctor_says({"NCCL_IB_HCA=mlx5_0::1"}), is_ib());
    EXPECT_THAT(doctor_says({"NCCL_IB_HCA=mlx5_0::1", "STUB_RELEASE=22809"}),
                is_tcp_because("NCCL_IB_HCA"));
}

TEST_F(Transport, ACardWithoutItsDeviceFileIsOfNoUse)
{
    add_port("mlx5_0");
    scratch.write("sys/class/infiniband_verbs/uverbs-absent/ibdev", "mlx5_0\n");

    EXPECT_THAT(doctor_says(), is_tcp_because("the job cannot open"));
}

TEST_F(Transport, APluginThatIsNotThereIsPassedOver)
{
    add_port("mlx5_0");
    add("libnccl-net-empty.so", "stubs/libstub_profiler.so");

    for (const std::string name : {"sys", "off", "sys,off", "/no/such.so", "empty"}) {
        EXPECT_THAT(doctor_says({"NCCL_NET_PLUGIN=" + name}),
                    AllOf(is_ib(), HasSubstr("warning  transport  NCCL passes over")));
        EXPECT_THAT(job_sees({"NCCL_NET_PLUGIN=" + name}),
                    AllOf(HasSubstr("NCCL_NET_PLUGIN=" + name + "\n"),
                          Not(ContainsRegex("TUNER|GIN_PLUGIN|RMA_|TACTUS_TRANSPORT"))));
    }
    EXPECT_THAT(job_sees({"TACTUS_TRANSPORT=absent"}), Not(ContainsRegex("TUNER|GIN_PLUGIN|RMA_")));
}

TEST_F(Transport, TheFirstPluginOfAListThatStartsIsTaken)
{
    add("libnccl-net-site.so", "libnccl-net-site.so");
    add("libnccl-net-broken.so", "stubs/libstub_plain.so");

    EXPECT_THAT(doctor_says({"NCCL_NET_PLUGIN=absent,broken,site"}),
                AllOf(HasSubstr("warning  transport  broken does not start"),
                      HasSubstr("ok       transport  site is left to NCCL"), HasSubstr("site0")));
    EXPECT_THAT(doctor_says({"NCCL_NET_PLUGIN=broken"}),
                AllOf(HasSubstr("NCCL's own Socket"), Not(HasSubstr("failure  transport"))));
}

TEST_F(Transport, TheUsualPluginIsTakenUnlessASettingPassesItOver)
{
    add_port("mlx5_0");
    add("libnccl-net.so", "libnccl-net-site.so");

    EXPECT_THAT(doctor_says({"TACTUS_TRANSPORT=nccl"}),
                HasSubstr("libnccl-net.so is left to NCCL"));
    EXPECT_THAT(doctor_says({"TACTUS_TRANSPORT=nccl", "NCCL_NET=IB"}), is_ib());
    for (const char *setting : {"NCCL_NET_PLUGIN=None", "NCCL_NET_PLUGIN="})
        EXPECT_THAT(doctor_says({setting}), AllOf(is_ib(), Not(HasSubstr("warning  transport"))));
}

TEST_F(Transport, TheSitesPluginStaysBehindWhateverTactusIsToldToUse)
{
    add("libnccl-net.so", "stubs/libstub_plain.so");

    for (const char *setting : {"TACTUS_TRANSPORT=verbs", "TACTUS_TRANSPORT=absent"}) {
        EXPECT_THAT(job_sees({setting}), HasSubstr("NCCL_NET_PLUGIN=tactus,libnccl-net.so\n"));
        EXPECT_THAT(job_sees({setting, "NCCL_NET_PLUGIN=ofi"}), HasSubstr("=tactus,ofi\n"));
        EXPECT_THAT(job_sees({setting, "NCCL_NET_PLUGIN=none"}), HasSubstr("PLUGIN=tactus\n"));
    }
}

TEST_F(Transport, ATunerIsNamedByTheFileThatLoaded)
{
    add("vendor.so", "stubs/libstub_full.so");

    EXPECT_THAT(job_sees({"NCCL_NET_PLUGIN=vendor.so"}),
                HasSubstr("NCCL_TUNER_PLUGIN=vendor.so\n"));
}
