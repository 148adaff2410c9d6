// Which of the agent's NICs a job means.
#include "tests/support/sysfs_tree.h"

extern "C" {
#include "agent/host_nics.h"
}

class HostNics : public testing::Test
{
protected:
    void put_on_bus(const std::string &device, const std::string &address) const
    {
        sysfs.set("pci/" + address + "/vendor", "0x15b3");
        std::filesystem::create_directory_symlink("../../pci/" + address,
                                                  sysfs.root() + ("/class/" + device + "/device"));
    }

    std::string name_of(const char *listed, const page_nic &nic) const
    {
        nic_list list = {};
        host_nics nics;
        struct error error;
        char name[NAME_BYTES];

        EXPECT_TRUE(nic_list_parse(&list, listed, sysfs.root(), &error)) << error.text;
        host_nics_describe(&nics, &list, true, sysfs.root());
        host_nics_name(&nics, &nic, name);
        return name;
    }

    SysfsTree sysfs;
};

TEST_F(HostNics, AnRdmaPortGoesByItsNameThoughNcclRoundsOffItsAddress)
{
    for (const std::string function : {"0", "1"}) {
        sysfs.add_port("mlx5_" + function);
        put_on_bus("infiniband/mlx5_" + function, "0000:3b:00." + function);
    }
    EXPECT_EQ(name_of("mlx5_0,mlx5_1", {"mlx5_1", "0000:3b:00.0"}), "mlx5_1");
    EXPECT_EQ(name_of("mlx5_0,mlx5_1:2", {"mlx5_1"}), "mlx5_1:2") << "its only port in use";
    EXPECT_EQ(name_of("mlx5_0", {"mlx5_7"}), "mlx5_7");
}

TEST_F(HostNics, ASocketsInterfaceIsThePortThatItSharesACableWith)
{
    sysfs.add_port("mlx5_0");
    sysfs.set_port("mlx5_0", "gid_attrs/ndevs/0", "ens1");
    EXPECT_EQ(name_of("mlx5_0", {"ens1"}), "mlx5_0");
}

TEST_F(HostNics, AnInterfaceThatAContainerHasRenamedIsKnownByItsAddress)
{
    for (const std::string number : {"0", "1"}) {
        sysfs.add_interface("eth" + number, "up", "100000");
        put_on_bus("net/eth" + number, "0000:0" + number + ":00.0");
    }
    EXPECT_EQ(name_of("eth0,eth1", {"eth0", "0000:01:00.0"}), "eth1");
}

TEST_F(HostNics, ADeviceOfSeveralPortsIsNotTakenForTheOneThatItIsNamedAfter)
{
    sysfs.add_port("rdmap16s27");
    EXPECT_EQ(name_of("rdmap16s27", {"rdmap16s27", "", 400000000000}), "rdmap16s27");
    EXPECT_NE(name_of("rdmap16s27", {"rdmap16s27", "", 1600000000000}), "rdmap16s27");
}
