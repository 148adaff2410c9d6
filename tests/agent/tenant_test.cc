// Whose a process is, on a made-up /proc.
#include "tests/support/support.h"

#include <filesystem>
#include <unistd.h>

extern "C" {
#include "agent/tenant.h"
}

class Tenancy : public testing::Test
{
protected:
    Tenancy()
    {
        for (const char *pid : {"self", "7"}) {
            const std::string folder = std::string("proc/") + pid;

            std::filesystem::create_directories(scratch.path(folder));
            scratch.write(folder + "/cgroup", "0::/\n");
            scratch.write(folder + "/uid_map", "         0          0 4294967295\n");
            scratch.write(folder + "/stat", "7 (a) b) S 1 7 7 0 -1 4194304 0\n");
        }
    }

    void add_pod(const std::string &space, const std::string &id) const
    {
        std::filesystem::create_directories(scratch.path("pods/" + space + "_worker-0_" + id));
    }

    // Or the reason that it has none.
    std::string tenant_of(const std::string &cgroups, uid_t uid = 0, pid_t pid = 7) const
    {
        const std::string processes = scratch.path("proc");
        const std::string pods = scratch.path("pods");
        const tenant_places places = {processes.c_str(), pods.c_str()};
        const ucred credentials = {pid, uid, 0};
        char tenant[NAME_BYTES];
        struct error fault;

        scratch.write("proc/7/cgroup", cgroups + "\n");
        return tenant_find(&places, &credentials, tenant, &fault) ? tenant : fault.text;
    }

    Scratch scratch;
    const std::string pod = "0b9e6d52-1c3a-4f7e-9a10-5d2c8e4f6a7b";
    const std::string pod_unit = "pod0b9e6d52_1c3a_4f7e_9a10_5d2c8e4f6a7b.slice";
    const std::string other_pod = "11111111-2222-3333-4444-555555555555";
};

TEST_F(Tenancy, APodIsItsNamespacesWhicheverUserItRunsAs)
{
    add_pod("vision", pod);
    add_pod("speech", other_pod);
    for (const std::string &cgroups : std::vector<std::string>{
             "0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-" + pod_unit +
                 "/cri-containerd-1f.scope",
             "0::/kubepods.slice/kubepods-" + pod_unit + "/crio-1f.scope",
             "0::/../../../kubepods-besteffort.slice/kubepods-besteffort-" + pod_unit + "/c.scope",
             "0::/../../pod" + pod + "/1f",
             "12:rdma:/\n11:cpu,cpuacct:/kubepods/burstable/pod" + pod + "/1f\n0::/"}) {
        EXPECT_EQ(tenant_of(cgroups), "k8s:vision") << cgroups;
        EXPECT_EQ(tenant_of(cgroups, 1000), "k8s:vision") << cgroups;
    }
    EXPECT_EQ(tenant_of("0::/kubepods/pod" + other_pod + "/1f"), "k8s:speech");
}

TEST_F(Tenancy, CgroupsThatATenantHasNamedItselfAreNotBelieved)
{
    add_pod("vision", pod);
    add_pod("speech", other_pod);
    EXPECT_EQ(tenant_of("0::/kubepods/pod" + other_pod + "/1f/kubepods/pod" + pod), "k8s:speech");
    EXPECT_EQ(
        tenant_of("0::/user.slice/user-1000.slice/user@1000.service/kubepods/pod" + pod, 1000),
        "1000");
    EXPECT_EQ(tenant_of("0::/system.slice/slurmstepd.scope/job_9/step_0/pod" + pod, 1000), "1000");
}

TEST_F(Tenancy, ASlurmJobOrALoginIsItsUsersEvenInARootlessContainer)
{
    const std::string job = "4:freezer:/slurm/uid_1000/job_9/step_0";
    const std::string login = "0::/user.slice/user-1000.slice/user@1000.service/user-5.slice";

    EXPECT_EQ(tenant_of(job, 1000), "1000");
    EXPECT_EQ(tenant_of(login, 0), "0") << "as after sudo";
    scratch.write("proc/7/uid_map", "0 1000 1\n1 100000 65536\n");
    EXPECT_EQ(tenant_of(job, 100123), "1000");
    EXPECT_EQ(tenant_of(login, 100123), "1000");
}

TEST_F(Tenancy, AmongPodsAProcessThatCannotBePlacedIsNotTakenForRoot)
{
    EXPECT_EQ(tenant_of("0::/", 1000, 0), "1000") << "with no kubelet, the user will do";
    EXPECT_THAT(tenant_of("0::/kubepods/pod" + pod), testing::HasSubstr("mount the host's"));
    add_pod("vision", pod);
    EXPECT_EQ(tenant_of("0::/system.slice/backup.service"), "0");
    EXPECT_THAT(tenant_of("0::/", 0, 0), testing::HasSubstr("hostPID"));
    scratch.write("proc/7/stat", "7 (a) Z 1 7 7 0 -1 4194308 0\n");
    EXPECT_THAT(tenant_of("3:cpu:/"), testing::HasSubstr("it has ended"));
}

TEST_F(Tenancy, AnAgentServesItsOwnPodByUser)
{
    scratch.write("proc/self/cgroup", "0::/kubepods/pod" + pod + "/agent\n");
    EXPECT_EQ(tenant_of("0::/kubepods/pod" + pod + "/job", 1000), "1000");
}
