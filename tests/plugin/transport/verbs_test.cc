// All of the verbs transport but the moving of bytes, on made-up cards. See also roce_test.cc.
#include "tests/plugin/transport/fixture.h"

#include <arpa/inet.h>
#include <filesystem>

extern "C" {
#include "plugin/transport/verbs/endpoint.h"
#include "tests/plugin/transport/fake_verbs.h"
}

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Verbs : public TransportTest
{
protected:
    static constexpr uintptr_t kBuffer = 0x70000000;

    void SetUp() override
    {
        TransportTest::SetUp();
        fake_verbs = {};
        set("TACTUS_VERBS_LIBRARY", FAKE_VERBS_LIBRARY);
        set_sysfs("class/infiniband/.keep", "");
    }

    void TearDown() override
    {
        TransportTest::TearDown();
        EXPECT_EQ(fake_verbs.live_objects, 0);
    }

    static fake_card &add_card(const char *name, int link_layer = IBV_LINK_LAYER_ETHERNET)
    {
        fake_card &card = fake_verbs.cards[fake_verbs.card_count++];
        strcpy(card.device.name, name);
        card.port_count = 1;
        for (fake_port &port : card.ports) {
            port.attributes = {.state = IBV_PORT_ACTIVE,
                               .active_mtu = IBV_MTU_4096,
                               .gid_tbl_len = FAKE_GIDS,
                               .max_msg_sz = 1 << 30,
                               .lid = uint16_t(100 + fake_verbs.card_count),
                               .link_layer = uint8_t(link_layer)};
            if (link_layer == IBV_LINK_LAYER_INFINIBAND)
                inet_pton(AF_INET6, "fe80::1234", port.gids[0].raw);
        }
        return card;
    }

    // An empty type stands for an entry of another container, whose type cannot be read.
    void add_gid(fake_card &card, int index, const char *address, const std::string &type)
    {
        inet_pton(AF_INET6, address, card.ports[0].gids[index].raw);
        if (!type.empty()) {
            set_sysfs(std::string("class/infiniband/") + card.device.name +
                          "/ports/1/gid_attrs/types/" + std::to_string(index),
                      type);
        }
    }

    fake_card &add_roce_card(const char *name = "mlx5_0")
    {
        fake_card &card = add_card(name);
        add_gid(card, 0, "::ffff:192.0.2.1", "RoCE v2");
        return card;
    }

    std::vector<std::string> start_and_list()
    {
        int count = 0;
        if (start(verbs_transport) == NCCL_SUCCESS)
            table_->devices(&count);
        std::vector<std::string> names;
        for (int i = 0; i < count; i++)
            names.push_back(properties(i).name + (":" + std::to_string(properties(i).port)));
        return names;
    }

    struct Ends {
        fake_queue_pair sender;
        fake_queue_pair receiver;
    };

    // Starts afresh, connects, and returns how the two queue pairs were set up.
    Ends connect(int traffic_class = NCCL_UNSET, int sending_device = 0)
    {
        fake_verbs.queue_pair_count = 0;
        if (start(verbs_transport) == NCCL_SUCCESS)
            Link(*table_, sending_device).establish(traffic_class);
        EXPECT_GE(fake_verbs.queue_pair_count, 2) << testing::PrintToString(warnings());
        return {fake_verbs.queue_pairs[0], fake_verbs.queue_pairs[1]};
    }

    int chosen_gid()
    {
        return connect().sender.receiving.ah_attr.grh.sgid_index;
    }

    void *register_range(const End &end, uintptr_t start, size_t bytes,
                         int type = NCCL_POINTER_HOST)
    {
        void *memory = nullptr;
        table_->io.register_memory(end.connection, reinterpret_cast<void *>(start), bytes, type,
                                   &memory);
        return memory;
    }
};

TEST_F(Verbs, SaysWhatIsMissingWhereItCannotStart)
{
    EXPECT_NE(start(verbs_transport), NCCL_SUCCESS);
    add_roce_card();
    set("NCCL_IB_DISABLE", "1");
    EXPECT_NE(start(verbs_transport), NCCL_SUCCESS);
    set("NCCL_IB_DISABLE", "0");
    set("TACTUS_VERBS_LIBRARY", sysfs_path("absent.so"));
    EXPECT_NE(start(verbs_transport), NCCL_SUCCESS);
    set("TACTUS_VERBS_LIBRARY", "libm.so.6");
    EXPECT_NE(start(verbs_transport), NCCL_SUCCESS);

    EXPECT_THAT(warnings(),
                ElementsAre(HasSubstr("no usable port on 0 RDMA devices"),
                            HasSubstr("NCCL_IB_DISABLE is set"), HasSubstr("install libibverbs"),
                            HasSubstr("lacks ibv_get_device_list")));
}

TEST_F(Verbs, UsesTheActivePortsThatAreListedAndCanBeOpened)
{
    add_card("mlx4_0", IBV_LINK_LAYER_INFINIBAND).port_count = 2;
    add_roce_card("mlx5_0").ports[0].attributes.state = IBV_PORT_DOWN;
    add_roce_card("mlx5_1").is_forbidden = true;
    add_roce_card("mlx5_10");

    EXPECT_THAT(start_and_list(), ElementsAre("mlx4_0:1", "mlx4_0:2", "mlx5_10:1"));
    set("NCCL_IB_HCA", "^mlx4_0:1");
    EXPECT_THAT(start_and_list(), ElementsAre("mlx4_0:2", "mlx5_10:1"));
    set("NCCL_IB_HCA", "mlx5_1");
    EXPECT_THAT(start_and_list(), ElementsAre("mlx5_10:1"));
    set("NCCL_IB_HCA", "=mlx5_1");
    EXPECT_THAT(start_and_list(), IsEmpty());
}

TEST_F(Verbs, DescribesTwoFunctionsAsPortsOfOneCard)
{
    for (const auto &[name, function] : {std::pair{"mlx5_0", "00.0"}, {"mlx5_1", "01.3"}}) {
        const std::string folder = std::string("class/infiniband/") + name;
        const std::string pci = std::string("devices/pci0000:3a/0000:3b:") + function;
        add_roce_card(name);
        set_sysfs(folder + "/ports/1/rate", "400 Gb/sec (4X NDR)");
        set_sysfs(pci + "/vendor", "0x15b3");
        std::filesystem::create_symlink(sysfs_path(pci), sysfs_path(folder + "/device"));
    }

    ASSERT_THAT(start_and_list(), ElementsAre("mlx5_0:1", "mlx5_1:2"));
    EXPECT_EQ(properties(1).pci_path, sysfs_path("devices/pci0000:3a/0000:3b:00.0"));
    EXPECT_EQ(properties(1).speed_mbps, 400000);
    EXPECT_EQ(properties(1).max_p2p_bytes, 1 << 30);
    EXPECT_EQ(table_->goodput_ppm(1), 4096 * 1000000LL / 4154);
}

TEST_F(Verbs, FindsItsGidAmongHolesAndOtherContainersEntries)
{
    fake_card &first = add_card("mlx5_0");
    add_gid(first, 0, "fe80::1", "IB/RoCE v1");
    add_gid(first, 1, "fe80::1", "RoCE v2");
    add_gid(first, 2, "::ffff:192.0.2.66", "RoCE v2");
    first.ports[0].is_unreadable[2] = true;
    add_gid(first, 3, "::ffff:192.0.2.77", "");
    add_gid(first, 5, "::ffff:192.0.2.1", "IB/RoCE v1");
    add_gid(first, 6, "::ffff:192.0.2.1", "RoCE v2");
    add_gid(add_card("mlx5_1"), 3, "::ffff:192.0.2.2", "RoCE v2");

    const auto [sender, receiver] = connect(NCCL_UNSET, 1);
    EXPECT_EQ(sender.receiving.ah_attr.grh.sgid_index, 3);
    EXPECT_EQ(sender.receiving.ah_attr.grh.dgid.raw[15], 1);
    EXPECT_EQ(receiver.receiving.ah_attr.grh.sgid_index, 6);
    EXPECT_EQ(receiver.receiving.ah_attr.grh.dgid.raw[15], 2);
    EXPECT_EQ(sender.receiving.ah_attr.is_global, 1);
    EXPECT_EQ(sender.receiving.ah_attr.grh.hop_limit, 255);
    EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(Verbs, ChoosesItsGidByNcclsVariables)
{
    fake_card &card = add_card("mlx5_0");
    add_gid(card, 0, "fe80::1", "RoCE v2");
    add_gid(card, 1, "::ffff:192.0.2.1", "IB/RoCE v1");
    add_gid(card, 2, "::ffff:192.0.2.1", "RoCE v2");
    add_gid(card, 3, "::ffff:192.0.2.129", "RoCE v2");
    add_gid(card, 4, "2001:db8:1::1", "RoCE v2");
    add_gid(card, 5, "2001:db8:2::1", "RoCE v2");

    EXPECT_EQ(chosen_gid(), 2);
    set("NCCL_IB_ROCE_VERSION_NUM", "1");
    EXPECT_EQ(chosen_gid(), 1);
    set("NCCL_IB_ROCE_VERSION_NUM", "2");
    set("NCCL_IB_ADDR_RANGE", "192.0.2.128/25");
    EXPECT_EQ(chosen_gid(), 3);
    set("NCCL_IB_ADDR_FAMILY", "AF_INET6");
    EXPECT_EQ(chosen_gid(), 4);
    set("NCCL_IB_ADDR_RANGE", "2001:db8:2::/47");
    EXPECT_EQ(chosen_gid(), 5);
    set("NCCL_IB_GID_INDEX", "0");
    EXPECT_EQ(chosen_gid(), 0);
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("ignoring NCCL_IB_ADDR_RANGE")));
}

TEST_F(Verbs, LeavesOutAPortWithoutTheGidThatWasAskedFor)
{
    add_roce_card();
    set("NCCL_IB_ADDR_RANGE", "198.51.100.0/24");
    EXPECT_THAT(start_and_list(), IsEmpty());
    set("NCCL_IB_GID_INDEX", "3");
    EXPECT_THAT(start_and_list(), IsEmpty());
    EXPECT_THAT(warnings(), Contains(HasSubstr("mlx5_0:1: it has no usable GID in NCCL_IB_ADDR")));
    EXPECT_THAT(warnings(), Contains(HasSubstr("mlx5_0:1: NCCL_IB_GID_INDEX=3 names no GID")));
}

TEST_F(Verbs, FollowsAGidThatMovesAfterItHasStarted)
{
    fake_card &card = add_roce_card();
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    card.ports[0].gids[0] = {};
    add_gid(card, 4, "::ffff:192.0.2.1", "RoCE v2");
    ASSERT_TRUE(Link(*table_).establish());
    EXPECT_EQ(fake_verbs.queue_pairs[0].receiving.ah_attr.grh.sgid_index, 4);
}

TEST_F(Verbs, AddressesInfiniBandByLidWithTheSmallerMtuAndNcclsDefaults)
{
    add_card("mlx5_0", IBV_LINK_LAYER_INFINIBAND).ports[0].attributes.active_mtu = IBV_MTU_2048;
    add_card("mlx5_1", IBV_LINK_LAYER_INFINIBAND);

    const auto [sender, receiver] = connect(NCCL_UNSET, 1);
    EXPECT_EQ(sender.receiving.ah_attr.dlid, 101);
    EXPECT_EQ(receiver.receiving.ah_attr.dlid, 102);
    EXPECT_EQ(sender.receiving.rq_psn, receiver.sending.sq_psn);
    for (const fake_queue_pair &each : {sender, receiver}) {
        EXPECT_EQ(each.receiving.ah_attr.is_global, 0);
        EXPECT_EQ(each.receiving.ah_attr.sl, 0);
        EXPECT_EQ(each.receiving.path_mtu, IBV_MTU_2048);
        EXPECT_EQ(each.initial.pkey_index, 0);
        EXPECT_EQ(each.sending.timeout, 20);
        EXPECT_EQ(each.sending.retry_cnt, 7);
        EXPECT_EQ(each.sending.rnr_retry, 7);
    }
    EXPECT_EQ(sender.initial.qp_access_flags, IBV_ACCESS_REMOTE_WRITE) << "for probes";
    EXPECT_EQ(receiver.initial.qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
}

TEST_F(Verbs, ObeysNcclsTimeoutRetriesAndPartition)
{
    add_roce_card();
    set("NCCL_IB_TIMEOUT", "22");
    set("NCCL_IB_RETRY_CNT", "13");
    set("NCCL_IB_PKEY", "0x2");

    const fake_queue_pair sender = connect().sender;
    EXPECT_EQ(sender.sending.timeout, 22);
    EXPECT_EQ(sender.sending.retry_cnt, 7);
    EXPECT_EQ(sender.initial.pkey_index, 2);
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("ignoring NCCL_IB_RETRY_CNT")));
}

TEST_F(Verbs, UsesTheCommunicatorsTrafficClassInBothDirections)
{
    add_roce_card();
    const auto [sender, receiver] = connect(5);
    for (const fake_queue_pair &each : {sender, receiver}) {
        EXPECT_EQ(each.receiving.ah_attr.grh.traffic_class, 5);
        EXPECT_EQ(each.receiving.ah_attr.sl, 5);
    }
    EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(Verbs, WarnsOnceWhenAVariableOverridesTheTrafficClass)
{
    add_roce_card();
    set("NCCL_IB_TC", "106");
    set("NCCL_IB_SL", "3");
    set("NCCL_IB_FIFO_TC", "192");

    const auto [sender, receiver] = connect(40);
    EXPECT_TRUE(Link(*table_).establish(40));
    EXPECT_EQ(sender.receiving.ah_attr.grh.traffic_class, 106);
    EXPECT_EQ(sender.receiving.ah_attr.sl, 3);
    EXPECT_EQ(receiver.receiving.ah_attr.grh.traffic_class, 192);
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("NCCL_IB_TC=106 overrides")));
}

TEST_F(Verbs, RefusesToJoinInfiniBandToRoce)
{
    add_roce_card();
    add_card("mlx5_1", IBV_LINK_LAYER_INFINIBAND);
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);

    Link link(*table_, 1);
    EXPECT_FALSE(link.establish());
    EXPECT_EQ(link.receiver.result, NCCL_INVALID_USAGE);
    EXPECT_EQ(link.sender.result, NCCL_REMOTE_ERROR);
    EXPECT_THAT(warnings(), Contains(HasSubstr("one end is InfiniBand and the other RoCE")));
}

TEST_F(Verbs, RetriesEachChangeOfStateThatTimesOut)
{
    add_roce_card();
    fake_verbs.has_dmabuf = true;
    fake_verbs.state_failures = 34;
    set("NCCL_IB_MQP_RETRY_SLEEP_MSEC", "0");
    for (const int error : {ETIMEDOUT, -ETIMEDOUT}) {
        fake_verbs.state_error = error;
        fake_verbs.state_changes_tried = 0;
        ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
        EXPECT_TRUE(Link(*table_).establish());
        EXPECT_EQ(fake_verbs.state_changes_tried, 3 * 3 * 35) << "three states of three pairs";
    }
    EXPECT_THAT(warnings(), IsEmpty());

    fake_verbs.state_failures = 35;
    EXPECT_FALSE(Link(*table_).establish());
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("timed out; if NICs of different rails")));
}

TEST_F(Verbs, RetriesOtherErrorsOnlyWhenTold)
{
    add_roce_card();
    fake_verbs.state_failures = 2;
    fake_verbs.state_error = ENETUNREACH;
    set("NCCL_IB_MQP_RETRY_SLEEP_MSEC", "1");
    const auto connects = [&] {
        return start(verbs_transport) == NCCL_SUCCESS && Link(*table_).establish();
    };

    EXPECT_FALSE(connects());
    EXPECT_EQ(fake_verbs.state_changes_tried, 1);
    set("NCCL_IB_MQP_RETRY_ALL", "1");
    EXPECT_TRUE(connects());
    set("NCCL_IB_MQP_RETRY_CNT", "1");
    EXPECT_FALSE(connects());
}

TEST_F(Verbs, WaitsForARetryWithoutBlocking)
{
    add_roce_card();
    set("NCCL_IB_MQP_RETRY_SLEEP_MSEC", "1000000");
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(drive([&] { return link.try_connect() || fake_verbs.state_changes_tried == 1; }));

    fake_verbs.state_failures = 1;
    fake_verbs.state_error = ETIMEDOUT;
    ASSERT_TRUE(drive([&] {
        return link.try_connect() || link.try_accept() || fake_verbs.state_changes_tried == 2;
    }));
    for (int i = 0; i < 100; i++)
        EXPECT_FALSE(link.try_accept());
    EXPECT_EQ(fake_verbs.state_changes_tried, 2);
    link.close_listener();
    EXPECT_TRUE(drive([&] { return link.try_connect(); }));
}

TEST_F(Verbs, AgreesOnTheEceOptionsThatBothCardsHave)
{
    fake_card &receiving = add_roce_card();
    fake_card &sending = add_roce_card("mlx5_1");
    receiving.ece_vendor = sending.ece_vendor = 0x15b3;
    receiving.ece_options = 0b0110;
    sending.ece_options = 0b0011;

    const auto [sender, receiver] = connect(NCCL_UNSET, 1);
    EXPECT_EQ(sender.ece_options, 0b0010u);
    EXPECT_EQ(receiver.ece_options, 0b0010u);
    EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(Verbs, ConnectsWithoutEceWhereEitherEndLacksIt)
{
    fake_card &receiving = add_roce_card();
    fake_card &sending = add_roce_card("mlx5_1");
    const std::tuple<uint32_t, uint32_t, const char *> cases[] = {
        {1, 0, "1"}, {0, 1, "1"}, {1, 2, "1"}, {1, 1, "0"}};

    for (const auto &[sending_vendor, receiving_vendor, is_enabled] : cases) {
        sending.ece_vendor = sending_vendor;
        receiving.ece_vendor = receiving_vendor;
        set("NCCL_IB_ECE_ENABLE", is_enabled);
        fake_verbs.state_changes_tried = 0;

        const auto [sender, receiver] = connect(NCCL_UNSET, 1);
        EXPECT_EQ(fake_verbs.state_changes_tried, 6);
        EXPECT_FALSE(sender.has_set_ece || receiver.has_set_ece);
    }
    EXPECT_THAT(warnings(), IsEmpty());
}

TEST_F(Verbs, ProbesThePeerWhenOnlyTheLineBreaks)
{
    add_roce_card();
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    const sockaddr nowhere = {.sa_family = AF_UNSPEC};
    const auto *sender = static_cast<verbs_endpoint *>(link.sender.connection);
    ASSERT_EQ(::connect(sender->line.fd, &nowhere, sizeof nowhere), 0);
    link.receiver.receive(8);
    ASSERT_TRUE(link.drive_until([&] { return link.receiver.result || fake_verbs.probes > 0; }));
    EXPECT_EQ(link.receiver.result, NCCL_SUCCESS);
}

TEST_F(Verbs, RefusesTheHandleOfTheTcpTransport)
{
    add_roce_card();
    ASSERT_EQ(start(tcp_transport), NCCL_SUCCESS);
    const Link tcp_link(tcp_transport);
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);

    Link link(verbs_transport);
    link.handle = tcp_link.handle;
    link.try_connect();
    EXPECT_EQ(link.sender.result, NCCL_INVALID_USAGE);
}

TEST_F(Verbs, NamesTheDeviceAndPeerOfAFailedCompletionOnce)
{
    add_roce_card();
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    fake_verbs.completion_status = IBV_WC_RETRY_EXC_ERR;
    for (int i = 0; i < 2; i++) {
        void *request;
        EXPECT_EQ(
            table_->io.isend(link.sender.connection, nullptr, 0, 0, nullptr, nullptr, &request),
            NCCL_REMOTE_ERROR);
    }
    EXPECT_THAT(
        warnings(),
        ElementsAre(AllOf(HasSubstr("verbs on mlx5_0:1, sending to 127.0.0.1:"),
                          HasSubstr("(GID 192.0.2.1): retries exceeded (vendor error 0x81)"))));
}

TEST_F(Verbs, PinsARangeOnceForAllConnectionsAndOnlyWhileItIsInUse)
{
    add_roce_card();
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    const int objects = fake_verbs.live_objects;
    const size_t page = getpagesize();

    void *whole = register_range(link.sender, kBuffer + 10, 2 * page);
    EXPECT_EQ(fake_verbs.last_registration.start, kBuffer);
    EXPECT_EQ(fake_verbs.last_registration.bytes, 3 * page);
    EXPECT_TRUE(fake_verbs.last_registration.access & IBV_ACCESS_RELAXED_ORDERING);
    EXPECT_EQ(register_range(link.receiver, kBuffer + page, 2 * page), whole);
    void *beyond = register_range(link.receiver, kBuffer + page, 2 * page + 1);
    EXPECT_EQ(fake_verbs.live_objects, objects + 2);

    table_->io.deregister_memory(link.receiver.connection, beyond);
    table_->io.deregister_memory(link.sender.connection, whole);
    EXPECT_EQ(fake_verbs.live_objects, objects + 1);
    table_->io.deregister_memory(link.receiver.connection, whole);
    EXPECT_EQ(fake_verbs.live_objects, objects);
}

TEST_F(Verbs, OffersGpuMemoryWhereTheKernelCanRegisterIt)
{
    add_roce_card();
    connect();
    EXPECT_EQ(properties().pointer_support, NCCL_POINTER_HOST);
    EXPECT_EQ(fake_verbs.queue_pair_count, 2);

    fake_verbs.has_dmabuf = true;
    connect();
    EXPECT_EQ(properties().pointer_support, NCCL_POINTER_HOST | NCCL_POINTER_DMABUF);
    EXPECT_EQ(fake_verbs.queue_pair_count, 3) << "one more for the flush";

    fake_verbs.has_dmabuf = false;
    set_sysfs("module/nvidia_peermem/version", "1");
    set("NCCL_GDR_FLUSH_DISABLE", "1");
    connect();
    EXPECT_EQ(properties().pointer_support, NCCL_POINTER_HOST | NCCL_POINTER_CUDA);
    EXPECT_EQ(fake_verbs.queue_pair_count, 2);
}

TEST_F(Verbs, RegistersByDmaBufAndSurvivesARefusal)
{
    add_roce_card();
    set("NCCL_IB_PCI_RELAXED_ORDERING", "0");
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    const auto register_dmabuf = [&] {
        void *memory;
        return table_->io.register_dmabuf(link.receiver.connection,
                                          reinterpret_cast<void *>(kBuffer), 1 << 20,
                                          NCCL_POINTER_CUDA, 1 << 16, 42, &memory);
    };

    EXPECT_EQ(register_dmabuf(), NCCL_SYSTEM_ERROR);
    EXPECT_THAT(warnings(), ElementsAre(AllOf(HasSubstr("mlx5_0:1"), HasSubstr("GPUDirect"))));
    fake_verbs.has_dmabuf = true;
    ASSERT_EQ(register_dmabuf(), NCCL_SUCCESS);

    const fake_registration &seen = fake_verbs.last_registration;
    EXPECT_EQ(std::tie(seen.start, seen.bytes, seen.dmabuf_fd, seen.dmabuf_offset),
              std::tuple(kBuffer, size_t{1} << 20, 42, uint64_t{1} << 16));
    EXPECT_FALSE(seen.access & IBV_ACCESS_RELAXED_ORDERING);
}

TEST_F(Verbs, GuardsAgainstForkOnlyOnKernelsThatNeedIt)
{
    add_roce_card();
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    EXPECT_EQ(fake_verbs.fork_inits, 0);
    fake_verbs.needs_fork_init = true;
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    EXPECT_EQ(fake_verbs.fork_inits, 1);
}

TEST_F(Verbs, LeaksNothingWhicheverCreationFails)
{
    add_roce_card();
    fake_verbs.has_dmabuf = true;
    const std::vector<int> descriptors = open_descriptors();

    int failures = 0;
    for (bool connected = false; !connected; failures += !connected) {
        const size_t earlier_warnings = warnings().size();
        fake_verbs.creations_until_failure = failures + 1;
        connected = start(verbs_transport) == NCCL_SUCCESS && Link(*table_).establish();
        stop();
        ASSERT_EQ(fake_verbs.live_objects, 0) << failures;
        ASSERT_EQ(open_descriptors(), descriptors) << failures;
        ASSERT_EQ(warnings().size() > earlier_warnings, !connected) << failures;
    }
    EXPECT_EQ(failures, 11);
}

TEST_F(Verbs, ClosesAListenerInTheMiddleOfItsHandshake)
{
    add_roce_card();
    ASSERT_EQ(start(verbs_transport), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_TRUE(drive([&] {
        link.try_connect();
        link.try_accept();
        return fake_verbs.queue_pair_count == 2;
    }));
    EXPECT_EQ(link.receiver.connection, nullptr);
    link.close_listener();

    ASSERT_TRUE(drive([&] { return link.try_connect(); }));
    if (link.sender.connection)
        link.sender.send(Bytes(1));
    EXPECT_FALSE(link.finish());
    EXPECT_EQ(link.sender.result, NCCL_REMOTE_ERROR);
}
