// Choosing a transport, and wrapping a vendor's.
#include "tests/plugin/rig/nccl.h"

#include <filesystem>

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The net plugin as NCCL sees it through one version of the interface.
class Net
{
public:
    Net(const Library &plugin, int version)
        : v10(plugin.find<nccl_net_v10>("ncclNetPlugin_v10")),
          v11(plugin.find<nccl_net_v11>("ncclNetPlugin_v11")),
          v12(plugin.find<nccl_net_v12>("ncclNetPlugin_v12")), version_(version)
    {
    }

    ~Net()
    {
        if (version_ > 10)
            v12->finalize(context);
    }

    static nccl_result profiler(void **, int, void *, int64_t, void *)
    {
        return NCCL_SUCCESS;
    }

    nccl_result init(int traffic_class = NCCL_UNSET)
    {
        config_ = {traffic_class};
        if (version_ == 10)
            return v10->init(test_logger, profiler);
        return (version_ == 11 ? v11->init : v12->init)(&context, 99, &config_, test_logger,
                                                        profiler);
    }

    void *connect(void *handle)
    {
        void *sender = nullptr;

        if (version_ == 10)
            v10->connect(1, &config_, handle, &sender, nullptr);
        else
            (version_ == 11 ? v11->connect : v12->connect)(context, 1, handle, &sender, nullptr);
        return sender;
    }

    nccl_result listen(void *handle, void **listener)
    {
        if (version_ == 10)
            return v10->listen(1, handle, listener);
        return (version_ == 11 ? v11->listen : v12->listen)(context, 1, handle, listener);
    }

    const char *name() const
    {
        return version_ == 10 ? v10->name : version_ == 11 ? v11->name : v12->name;
    }

    const nccl_net_io &io() const
    {
        return version_ == 10 ? v10->io : version_ == 11 ? v11->io : v12->io;
    }

    const nccl_net_v10 *v10;
    const nccl_net_v11 *v11;
    const nccl_net_v12 *v12;
    void *context = nullptr;

private:
    int version_;
    nccl_net_config config_;
};

// The version that NCCL speaks, and the one that the vendor does.
class Wrapping : public PluginTest, public testing::WithParamInterface<std::tuple<int, int>>
{
protected:
    const int nccl_version = std::get<0>(GetParam());
    const int vendor_version = std::get<1>(GetParam());
    mock_vendor &mock = wrap("vendor_v" + std::to_string(vendor_version));
    Net net{plugin(), nccl_version};
};

INSTANTIATE_TEST_SUITE_P(, Wrapping,
                         testing::Combine(testing::Values(10, 11, 12), testing::Values(10, 11, 12)),
                         [](const auto &each) {
                             return "Nccl" + std::to_string(std::get<0>(each.param)) + "Vendor" +
                                    std::to_string(std::get<1>(each.param));
                         });

TEST_P(Wrapping, LeavesNameHandlesRequestsAndTrafficClassUntouched)
{
    std::vector<uint8_t> handle(NCCL_HANDLE_BYTES);
    void *listener = nullptr;
    void *request = nullptr;
    int profiler_handle;

    EXPECT_STREQ(net.name(), MOCK_VENDOR_NAME) << "NCCL_NET is compared with it before init";
    ASSERT_EQ(net.init(106), NCCL_SUCCESS);
    EXPECT_EQ(mock.logger, &test_logger);
    EXPECT_EQ(mock.profiler, &Net::profiler);
    EXPECT_THAT(logged(NCCL_LOG_INFO), Contains(HasSubstr("wrapping the net plugin Mock Vendor")));

    ASSERT_EQ(net.listen(handle.data(), &listener), NCCL_SUCCESS);

    void *sender = net.connect(handle.data());

    EXPECT_EQ(sender, listener) << "the mock returns one pointer for both";
    EXPECT_EQ(mock.connect_handle, handle.data());
    EXPECT_THAT(handle, Each(MOCK_VENDOR_HANDLE_BYTE));
    EXPECT_EQ(mock.traffic_class, 106);
    EXPECT_EQ(net.io().isend(sender, nullptr, 1, 0, nullptr, &profiler_handle, &request),
              NCCL_SUCCESS);
    EXPECT_EQ(request, &profiler_handle);

    mock.send_result = NCCL_REMOTE_ERROR;
    EXPECT_EQ(net.io().isend(sender, nullptr, 1, 0, nullptr, nullptr, &request), NCCL_REMOTE_ERROR);
    EXPECT_THAT(logged(NCCL_LOG_WARN), IsEmpty());
}

TEST_P(Wrapping, LetsNcclCallTheVendorsReceivesFlushesAndTestsDirectly)
{
    const Net own(*vendor, 10);

    ASSERT_EQ(net.init(), NCCL_SUCCESS);

    nccl_net_io expected = vendor_version == 10   ? own.v10->io
                           : vendor_version == 11 ? own.v11->io
                                                  : own.v12->io;

    expected.isend = net.io().isend;
    EXPECT_NE(net.io().irecv, nullptr);
    EXPECT_EQ(memcmp(&net.io(), &expected, sizeof expected), 0);
}

template <class Properties> static Properties sink_properties(auto get_properties)
{
    Properties properties;

    memset(&properties, 0xee, sizeof properties);
    EXPECT_EQ(get_properties(1, &properties), NCCL_SUCCESS);
    EXPECT_STREQ(properties.name, "sink1");
    EXPECT_EQ(properties.speed_mbps, MOCK_VENDOR_SINK_MBPS);
    EXPECT_EQ(properties.device_version, 7);
    EXPECT_EQ(properties.fusion.count, 1);
    EXPECT_EQ(properties.fusion.devices[0], 1);
    EXPECT_EQ(properties.max_p2p_bytes, 1 << 30);
    EXPECT_EQ(properties.max_collective_bytes, 1 << 29);
    return properties;
}

TEST_P(Wrapping, CarriesPropertiesAcrossVersions)
{
    ASSERT_EQ(net.init(), NCCL_SUCCESS);
    sink_properties<nccl_properties_v10>(net.v10->get_properties);
    EXPECT_EQ(sink_properties<nccl_properties_v11>(net.v11->get_properties).max_multi_requests,
              vendor_version == 10 ? 1 : 3);
    EXPECT_EQ(sink_properties<nccl_properties_v12>(net.v12->get_properties).rail,
              vendor_version == 12 ? 2 : NCCL_UNSET);
}

TEST_P(Wrapping, RefusesAFusionThatTheVendorCannotExpress)
{
    nccl_fusion_v10 four = {4, {0, 1, 2, 9}};
    nccl_fusion_v12 five = {5, {0, 1, 2, 3, 4}};
    int device = 0;

    ASSERT_EQ(net.init(), NCCL_SUCCESS);
    EXPECT_EQ(net.v11->fuse_devices(&device, &four), NCCL_SUCCESS);
    EXPECT_EQ(device, 9);
    EXPECT_EQ(net.v12->fuse_devices(&device, &five) == NCCL_SUCCESS, vendor_version == 12);
    EXPECT_EQ(mock.fused_count, vendor_version == 12 ? 5 : 4);
}

TEST_P(Wrapping, LacksTheOptionalCallsThatTheVendorLacks)
{
    mock.has_no_options = true;
    ASSERT_EQ(net.init(), NCCL_SUCCESS);
    EXPECT_EQ(net.io().irecv_consumed, nullptr);
    EXPECT_EQ(net.io().register_dmabuf, nullptr);
    EXPECT_EQ(net.v10->fuse_devices, nullptr);
    EXPECT_EQ(net.v12->fuse_devices, nullptr);
    EXPECT_EQ(net.v12->set_attributes, nullptr);
}

TEST_P(Wrapping, StartsTheVendorAsOftenAsItsVersionExpects)
{
    const bool is_per_communicator = nccl_version > 10 && vendor_version > 10;

    ASSERT_EQ(net.init(), NCCL_SUCCESS);
    ASSERT_EQ(Net(plugin(), nccl_version).init(), NCCL_SUCCESS);
    EXPECT_EQ(mock.inits, is_per_communicator ? 2 : 1);
    EXPECT_EQ(mock.finalizes, is_per_communicator ? 1 : 0);
    EXPECT_EQ(mock.communicator, is_per_communicator ? 99 : 0);
}

class Choice : public PluginTest
{
protected:
    // Expects NCCL to be left to its own transport, in the way that every release survives.
    void expect_declined()
    {
        Net net(plugin(), 11);

        EXPECT_NE(net.init(), NCCL_SUCCESS);
        EXPECT_EQ(net.context, nullptr);
        EXPECT_EQ(net.v11->finalize(nullptr), NCCL_SUCCESS);
    }
};

TEST_F(Choice, SpeaksToTheVendorInNcclsOwnVersion)
{
    mock_vendor &mock = wrap("vendor_all");
    nccl_net_attributes attributes = {};

    for (const int version : {12, 11}) {
        Net net(plugin(), version);

        ASSERT_EQ(net.init(), NCCL_SUCCESS);
        EXPECT_EQ(mock.version, version);
        net.v11->set_attributes(net.context, &attributes);
        EXPECT_EQ(mock.attributes, &attributes);
    }
}

TEST_F(Choice, LeavesTheBytesToNcclRatherThanFallToTcp)
{
    for (const char *setting :
         {"TACTUS_TRANSPORT=nccl", "TACTUS_TRANSPORT=auto", "TACTUS_TRANSPORT"}) {
        variables.set(setting);
        expect_declined();
    }
    EXPECT_THAT(logged(NCCL_LOG_WARN), IsEmpty());
    EXPECT_THAT(logged(NCCL_LOG_INFO), Contains(HasSubstr("NCCL keeps its own transport")));
}

TEST_F(Choice, WarnsOnceOfAPluginThatIsNotThere)
{
    variables.set("TACTUS_TRANSPORT=nonesuch");
    expect_declined();
    EXPECT_THAT(logged(NCCL_LOG_WARN), ElementsAre(HasSubstr("libnccl-net-nonesuch.so")));
}

TEST_F(Choice, WarnsOnceOfAPluginThatIsTooOldAndSaysWhatToDo)
{
    wrap("vendor_v9");
    expect_declined();
    EXPECT_THAT(logged(NCCL_LOG_WARN),
                ElementsAre(AllOf(HasSubstr("net v9"), HasSubstr("NCCL_PROFILER_PLUGIN"))));
}

TEST_F(Choice, DeclinesRatherThanOfferNoDevices)
{
    mock_vendor &mock = wrap();

    mock.has_no_devices = true;
    expect_declined();
    EXPECT_EQ(mock.finalizes, 1);
    EXPECT_THAT(logged(NCCL_LOG_WARN), ElementsAre(HasSubstr("no usable device")));
}

TEST_F(Choice, DoesNotWrapACopyOfItself)
{
    variables.set("TACTUS_TRANSPORT=" + Library(kPlugin, scratch.path("copy.so")).path);
    expect_declined();
    EXPECT_THAT(logged(NCCL_LOG_WARN), ElementsAre(HasSubstr("is Tactus itself")));
}

TEST_F(Choice, TakesTheNameOfItsOwnTcpTransportAndDescribesItsNic)
{
    variables.set("TACTUS_TRANSPORT=tcp");
    variables.set("NCCL_SOCKET_IFNAME=lo");
    variables.set("TACTUS_TCP_SPEED=400Mbps");

    Net net(plugin(), 12);

    EXPECT_STREQ(net.name(), "Tactus-TCP");
    ASSERT_EQ(net.init(), NCCL_SUCCESS);

    const auto *table = plugin().find<nccl_net_v11>("ncclNetPlugin_v11");
    nccl_net_config config = {NCCL_UNSET};
    char handle[NCCL_HANDLE_BYTES];
    void *context;
    void *listener;

    ASSERT_EQ(table->init(&context, 99, &config, test_logger, nullptr), NCCL_SUCCESS);
    ASSERT_EQ(table->listen(context, 0, handle, &listener), NCCL_SUCCESS);
    EXPECT_EQ(agent->page().receive_nics, 1);
    EXPECT_STREQ(agent->page().nics[0].name, "lo");
    EXPECT_EQ(agent->page().nics[0].speed_bps, 400 * kMbps);
    EXPECT_THAT(agent->page().nics[0].goodput_ppm,
                AllOf(testing::Gt(900000), testing::Lt(1000000)));
    table->io.close_listen(listener);
    table->finalize(context);
}

TEST_F(Choice, OffersTheVendorsCollNetAndNoOther)
{
    wrap("vendor_extras");
    EXPECT_EQ(plugin().find<void>("ncclCollNetPlugin_v11"),
              vendor->find<void>("ncclCollNetPlugin_v11"));
    EXPECT_NE(plugin().find<void>("ncclCollNetPlugin_v11"), nullptr);
    EXPECT_EQ(plugin().find<void>("ncclCollNetPlugin_v12"), nullptr);
}

TEST_F(Choice, ReportsOnceATunerThatNcclWillNotFind)
{
    wrap("vendor_extras");
    variables.set("NCCL_GIN_PLUGIN=" + vendor->path);
    for (int communicator = 0; communicator < 2; communicator++)
        ASSERT_EQ(Net(plugin(), 11).init(), NCCL_SUCCESS);
    EXPECT_THAT(logged(NCCL_LOG_WARN), ElementsAre(HasSubstr("set NCCL_TUNER_PLUGIN")));
}

// The other end has the vendor's plugin and no Tactus, as where only half the ranks load us.
TEST_F(Choice, ExchangesBytesWithARankThatRunsTheBareVendor)
{
    variables.set("NCCL_SOCKET_IFNAME=lo");
    wrap("vendor_v11").is_sink = false;

    const Library bare_vendor(mock_path("vendor_v11"), scratch.path("bare.so"));
    const auto *bare = bare_vendor.find<nccl_net_v11>("ncclNetPlugin_v11");
    Net net(plugin(), 11);
    nccl_net_config config = {NCCL_UNSET};
    char handle[NCCL_HANDLE_BYTES];
    void *context, *listener, *sender = nullptr, *receiver = nullptr;
    nccl_device_handle *device = nullptr;

    ASSERT_EQ(net.init(), NCCL_SUCCESS);
    ASSERT_EQ(bare->init(&context, 99, &config, test_logger, nullptr), NCCL_SUCCESS);
    ASSERT_EQ(bare->listen(context, 0, handle, &listener), NCCL_SUCCESS);
    ASSERT_TRUE(eventually([&] {
        if (!sender)
            net.v11->connect(net.context, 0, handle, &sender, &device);
        if (!receiver)
            bare->io.accept(listener, &receiver, &device);
        return sender && receiver;
    }));

    std::string sent = "untouched";
    std::string received(sent.size(), '?');
    void *data = received.data(), *none = nullptr, *sending = nullptr, *receiving = nullptr;
    size_t size = received.size();
    int tag = 0, is_sent = 0, is_received = 0;

    ASSERT_EQ(bare->io.irecv(receiver, 1, &data, &size, &tag, &none, &none, &receiving), 0);
    ASSERT_TRUE(eventually([&] {
        if (!sending)
            net.io().isend(sender, sent.data(), sent.size(), tag, nullptr, nullptr, &sending);
        if (sending && !is_sent)
            net.io().test(sending, &is_sent, nullptr);
        if (!is_received)
            bare->io.test(receiving, &is_received, nullptr);
        return is_sent && is_received;
    }));
    EXPECT_EQ(received, sent);
    net.io().close_send(sender);
    bare->io.close_receive(receiver);
    bare->io.close_listen(listener);
    bare->finalize(context);
}
