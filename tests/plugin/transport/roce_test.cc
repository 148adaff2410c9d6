// The verbs transport on a real RDMA device. scripts/test-verbs gives it one in a virtual machine.
#include "tests/plugin/transport/contract.h"

#include <dlfcn.h>
#include <filesystem>

extern "C" {
#include "plugin/transport/verbs/endpoint.h"
}

INSTANTIATE_TEST_SUITE_P(Verbs, NetContract, testing::Values(&verbs_transport));

using Roce = TransportTest;

TEST_F(Roce, PutsOffASendUntilItsReceiveIsPosted)
{
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    link.sender.send(pattern(100, 1));
    link.sender.poll();
    EXPECT_EQ(link.sender.in_flight(), 0);
    const End::Request &receive = link.receiver.receive(100);
    ASSERT_TRUE(link.finish());
    EXPECT_EQ(receive.message(), pattern(100, 1));
}

TEST_F(Roce, CarriesBytesThroughTheBuiltPlugin)
{
    set("TACTUS_TRANSPORT", "verbs");
    set("TACTUS_AGENT", sysfs_path("no-agent"));
    void *library = dlopen(kPlugin.c_str(), RTLD_NOW);
    ASSERT_NE(library, nullptr) << dlerror();
    static const auto *net = static_cast<nccl_net_v10 *>(dlsym(library, "ncclNetPlugin_v10"));
    ASSERT_EQ(net->init(nullptr, nullptr), NCCL_SUCCESS);
    EXPECT_STREQ(net->name, verbs_transport.name);

    const transport plugin = {
        .listen = [](void *, int device, void *handle,
                     void **listener) { return net->listen(device, handle, listener); },
        .connect =
            [](void *, int device, int traffic_class, void *handle, void **sender,
               nccl_device_handle **device_handle) {
                nccl_net_config config = {traffic_class};
                return net->connect(device, &config, handle, sender, device_handle);
            },
        .io = net->io,
    };
    Link link(plugin);
    ASSERT_TRUE(link.establish());
    link.sender.send(pattern(1000000, 1));
    const End::Request &receive = link.receiver.receive(1 << 20);
    ASSERT_TRUE(link.finish());
    EXPECT_TRUE(receive.message() == pattern(1000000, 1));
}

// Host memory stands in for a GPU's, which a peer-memory module registers by the same call.
TEST_F(Roce, FlushesGpuMemoryByReadingItBack)
{
    set_sysfs("module/nvidia_peermem/version", "1");
    std::filesystem::create_directory(sysfs_path("class"));
    std::filesystem::create_symlink("/sys/class/infiniband", sysfs_path("class/infiniband"));
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    link.receiver.memory_type = NCCL_POINTER_CUDA;
    End::Request &group = link.receiver.receive({{Bytes(50000), 1}, {Bytes(8), 2}});
    link.sender.send(pattern(50000, 1), 1);
    link.sender.send({}, 2);
    ASSERT_TRUE(link.finish());

    // More than there are requests for, so each must be given back.
    for (int i = 0; i < 300; i++) {
        void *data[] = {group.buffers[0].data(), group.buffers[1].data()};
        void *flush = nullptr;
        int done = 0;
        ASSERT_EQ(table_->io.iflush(link.receiver.connection, 2, data, group.sizes.data(),
                                    group.memories.data(), &flush),
                  NCCL_SUCCESS);
        ASSERT_NE(flush, nullptr);
        ASSERT_TRUE(drive([&] { return table_->io.test(flush, &done, nullptr) || done; }) && done);
    }
    EXPECT_TRUE(group.message(0) == pattern(50000, 1));
}

TEST_F(Roce, OutlivesItsLineAndStillLearnsThatThePeerIsGone)
{
    set("NCCL_IB_TIMEOUT", "16");
    set("NCCL_IB_RETRY_CNT", "6"); // Soft-RoCE takes 7 for no limit
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    // A reset, as after an outage of the network that the line crosses.
    const sockaddr nowhere = {.sa_family = AF_UNSPEC};
    const auto *sender = static_cast<verbs_endpoint *>(link.sender.connection);
    const auto *receiver = static_cast<verbs_endpoint *>(link.receiver.connection);
    ASSERT_EQ(connect(sender->line.fd, &nowhere, sizeof nowhere), 0);

    const End::Request &receive = link.receiver.receive(5000, 1);
    link.sender.send(Bytes(1), 2);
    for (const verbs_endpoint *end : {sender, receiver}) {
        ASSERT_TRUE(link.drive_until([&] { return end->is_probing; }));
        ASSERT_TRUE(link.drive_until([&] { return !end->is_probing; }));
    }
    link.sender.send(pattern(5000, 1), 1);
    ASSERT_TRUE(link.drive_until([&] { return receive.done; }));
    EXPECT_TRUE(receive.message() == pattern(5000, 1));

    link.sender.close();
    link.receiver.receive(8);
    EXPECT_TRUE(link.drive_until([&] { return link.receiver.result == NCCL_REMOTE_ERROR; }));
}

TEST_F(Roce, NamesTheDeviceAndPeerWhenTheCardReportsAnError)
{
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    End::Request &receive = link.receiver.receive(1 << 20);
    link.receiver.poll();
    table_->io.deregister_memory(link.receiver.connection, receive.memories[0]);
    receive.memories.clear();
    link.sender.send(Bytes(1 << 20));

    ASSERT_TRUE(link.drive_until([&] { return link.sender.result != NCCL_SUCCESS; }));
    EXPECT_THAT(warnings(), testing::Contains(testing::ContainsRegex(
                                "verbs on .*:1, sending to 127.0.0.1:.*GID .*: remote access")));
}
