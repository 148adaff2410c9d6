#include "tests/plugin/transport/contract.h"

#include <atomic>
#include <fcntl.h>
#include <optional>
#include <sys/wait.h>
#include <thread>

extern "C" {
#include "common/base/random.h"
#include "plugin/transport/host/rendezvous.h"
}

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

namespace
{

// More than the socket buffers of both ends hold while nothing is read.
constexpr size_t kUnbufferable = 8 << 20;

bool carries_a_message(Link &link, uint64_t seed = 1)
{
    link.sender.send(pattern(1000, seed));
    const End::Request &receive = link.receiver.receive(1000);
    return link.finish() && receive.message() == pattern(1000, seed);
}

// A plain client of one of our own listeners.
class Intruder
{
public:
    Intruder(const Handle &handle, const Bytes &words)
    {
        invitation invited;
        memcpy(&invited, handle.data(), sizeof invited);
        fd_ = socket(invited.address.any.sa_family, SOCK_STREAM, 0);
        EXPECT_EQ(connect(fd_, &invited.address.any, address_bytes(&invited.address)), 0);
        EXPECT_EQ(send(fd_, words.data(), words.size(), 0), ssize_t(words.size()));
    }

    ~Intruder()
    {
        close(fd_);
    }

private:
    int fd_;
};

// Runs one end of a link in a child, which then waits to be killed.
class DoomedPeer
{
public:
    explicit DoomedPeer(const std::function<void()> &body) : pid_(fork())
    {
        if (pid_ != 0)
            return;
        alarm(100);
        body();
        for (;;)
            pause();
    }

    ~DoomedPeer()
    {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }

private:
    pid_t pid_;
};

} // namespace

TEST_P(NetContract, DescribesItsDevices)
{
    int count = 0;
    ASSERT_EQ(table_->devices(&count), NCCL_SUCCESS);
    ASSERT_GE(count, 1);

    nccl_properties_v12 found = properties();
    EXPECT_STRNE(found.name, "");
    EXPECT_TRUE(found.pointer_support & NCCL_POINTER_HOST);
    EXPECT_GT(found.speed_mbps, 0);
    EXPECT_GT(found.max_connections, 0);
    EXPECT_EQ(found.max_receives, 8);
    EXPECT_GE(found.max_p2p_bytes, kUnbufferable);
    EXPECT_LE(found.max_p2p_bytes, NCCL_MAX_TRANSFER_BYTES);
    EXPECT_THAT(table_->goodput_ppm(0), AllOf(testing::Gt(900000), testing::Lt(1000000)));
    EXPECT_EQ(table_->get_properties(count, &found), NCCL_INVALID_ARGUMENT);
}

TEST_P(NetContract, AcceptReturnsNothingUntilAPeerConnects)
{
    Link link(*table_);
    for (int i = 0; i < 10; i++)
        EXPECT_FALSE(link.try_accept());
    ASSERT_TRUE(link.establish());
    EXPECT_TRUE(carries_a_message(link));
    EXPECT_THAT(warnings(), IsEmpty());
}

TEST_P(NetContract, SetsUpManyConnectionsAtOnceWithoutCrossingThem)
{
    std::list<Link> links;
    for (int i = 0; i < 8; i++)
        links.emplace_back(*table_).try_connect();

    uint64_t seed = 0;
    for (Link &link : links) {
        ASSERT_TRUE(link.establish());
        EXPECT_TRUE(carries_a_message(link, ++seed));
    }
}

TEST_P(NetContract, CarriesEverySizeByteForByte)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    std::vector<size_t> sizes = {0, 1, 7, 8, 9, 1000, 4 << 20};
    for (const size_t edge : {4096, 8192, 16384, 65536})
        sizes.insert(sizes.end(), {edge - 1, edge, edge + 1});
    for (const size_t size : sizes) {
        const End::Request &send = link.sender.send(pattern(size, size));
        const End::Request &receive = link.receiver.receive(size);
        ASSERT_TRUE(link.finish()) << size;
        EXPECT_EQ(send.sizes[0], int(size));
        EXPECT_TRUE(receive.message() == pattern(size, size)) << size;
    }
}

TEST_P(NetContract, ReportsTheSizeSentAndLeavesTheRestOfTheBufferUntouched)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    const std::vector<size_t> sizes = {100, 0, 0, 40000, 1, 0};
    std::vector<const End::Request *> receives;
    for (const size_t size : sizes) {
        link.sender.send(pattern(size, receives.size()));
        receives.push_back(&link.receiver.receive(100000));
    }
    ASSERT_TRUE(link.finish());
    for (size_t i = 0; i < sizes.size(); i++)
        EXPECT_TRUE(receives[i]->message() == pattern(sizes[i], i)) << i;
}

TEST_P(NetContract, FailsASendThatIsLargerThanItsReceive)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    link.sender.send(pattern(101, 1));
    const End::Request &receive = link.receiver.receive(100);

    EXPECT_FALSE(link.finish());
    EXPECT_THAT((std::array{link.sender.result, link.receiver.result}),
                testing::Contains(NCCL_INVALID_USAGE));
    EXPECT_FALSE(receive.done);
    EXPECT_THAT(warnings(), ElementsAre(AllOf(HasSubstr("127.0.0.1"),
                                              HasSubstr("of 101 bytes met a receive of 100"))));
}

TEST_P(NetContract, FillsAGroupedReceiveByTagAndCompletesItOnce)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    const End::Request &group =
        link.receiver.receive({{Bytes(5000), 11}, {Bytes(5000), 12}, {Bytes(5000), 13}});

    link.sender.send(pattern(3000, 13), 13);
    link.sender.send({}, 12);
    ASSERT_TRUE(link.drive_until([&] { return link.sender.is_idle(); }));
    link.receiver.poll();
    EXPECT_FALSE(group.done);

    link.sender.send(pattern(1000, 11), 11);
    ASSERT_TRUE(link.finish());
    EXPECT_EQ(group.message(0), pattern(1000, 11));
    EXPECT_EQ(group.message(1), Bytes());
    EXPECT_EQ(group.message(2), pattern(3000, 13));
}

// NCCL posts the next receive only when an earlier one is done, however far ahead a rank may be.
TEST_P(NetContract, ARankThatRunsAheadDoesNotBlockAnother)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    for (const int tag : {1, 2}) {
        for (int step = 0; step < NCCL_STEPS; step++)
            link.sender.send(pattern(100000, 10 * step + tag), tag);
    }

    for (int step = 0; step < NCCL_STEPS; step++) {
        const End::Request &group = link.receiver.receive({{Bytes(100000), 2}, {Bytes(100000), 1}});
        ASSERT_TRUE(link.drive_until([&] { return group.done; }));
        EXPECT_TRUE(group.message(0) == pattern(100000, 10 * step + 2));
        EXPECT_TRUE(group.message(1) == pattern(100000, 10 * step + 1));
    }
}

TEST_P(NetContract, HoldsThirtyTwoFullGroupsInFlight)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    std::vector<const End::Request *> groups;
    std::vector<End::Buffer> buffers;
    for (int tag = 0; tag < 8; tag++)
        buffers.push_back({Bytes(64), tag});
    for (int i = 0; i <= NCCL_REQUESTS; i++)
        groups.push_back(&link.receiver.receive(buffers));
    link.receiver.poll();
    EXPECT_EQ(link.receiver.in_flight(), NCCL_REQUESTS);
    EXPECT_EQ(link.receiver.result, NCCL_SUCCESS) << "one more is put off, not failed";

    // All are posted before any is tested, and nothing but `isend` drives the sender.
    Bytes data = pattern(NCCL_REQUESTS * 8, 1);
    void *memory;
    ASSERT_EQ(table_->io.register_memory(link.sender.connection, data.data(), data.size(),
                                         NCCL_POINTER_HOST, &memory),
              NCCL_SUCCESS);
    std::vector<void *> sends(data.size());
    for (size_t i = 0; i < sends.size(); i++) {
        ASSERT_TRUE(drive([&] {
            table_->io.isend(link.sender.connection, &data[i], 1, i % 8, memory, nullptr,
                             &sends[i]);
            return sends[i] != nullptr;
        })) << i;
    }
    for (void *send : sends) {
        int done = 0;
        ASSERT_TRUE(drive([&] { return table_->io.test(send, &done, nullptr) || done; }) && done);
    }

    ASSERT_TRUE(link.drive_until(
        [&] { return std::ranges::count(groups, true, &End::Request::done) == NCCL_REQUESTS; }));
    for (size_t i = 0; i < data.size(); i++)
        ASSERT_EQ(groups[i / 8]->message(i % 8), Bytes{data[i]}) << i;
    table_->io.deregister_memory(link.sender.connection, memory);
}

TEST_P(NetContract, KeepsEachTagInOrderUnderRandomTraffic)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    struct random random = {7};
    std::vector<std::tuple<const End::Request *, size_t, Bytes>> expected;
    for (int round = 0; round < 150; round++) {
        std::vector<End::Buffer> buffers;
        std::vector<Bytes> messages;
        const uint64_t tags = 1 + random_next(&random) % 15;
        for (int tag = 0; tag < 4; tag++) {
            if (!(tags >> tag & 1))
                continue;
            const size_t size = random_next(&random) % (2 << random_next(&random) % 16);
            messages.push_back(pattern(size, random_next(&random)));
            buffers.push_back({Bytes(size + random_next(&random) % 100), tag});
            link.sender.send(messages.back(), tag);
        }
        const End::Request &group = link.receiver.receive(buffers);
        for (size_t i = 0; i < messages.size(); i++)
            expected.emplace_back(&group, i, messages[i]);
        if (random_next(&random) % 8 == 0)
            (random_next(&random) % 2 ? link.sender : link.receiver).poll();
    }

    ASSERT_TRUE(link.finish());
    for (const auto &[group, index, message] : expected)
        ASSERT_TRUE(group->message(index) == message);
}

TEST_P(NetContract, ReplacesTheOptionalCompletionMarker)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());

    // The last is put off, and its marker must become NULL.
    const End::Request *last = nullptr;
    for (int i = 0; i <= NCCL_REQUESTS; i++)
        last = &link.receiver.receive({{Bytes(16)}}, NCCL_OPTIONAL_COMPLETION);
    link.receiver.poll();
    for (int i = 0; i <= NCCL_REQUESTS; i++)
        link.sender.send(pattern(16, i));
    ASSERT_TRUE(link.finish());
    EXPECT_EQ(last->message(), pattern(16, NCCL_REQUESTS));
}

TEST_P(NetContract, HasNothingToFlushInHostMemory)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    link.sender.send(pattern(8, 1));
    End::Request &receive = link.receiver.receive(8);
    ASSERT_TRUE(link.finish());

    void *data = receive.buffers[0].data();
    void *request = this;
    EXPECT_EQ(table_->io.iflush(link.receiver.connection, 1, &data, receive.sizes.data(),
                                receive.memories.data(), &request),
              NCCL_SUCCESS);
    EXPECT_EQ(request, nullptr);
}

TEST_P(NetContract, RefusesAGroupOfNineBuffers)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    link.receiver.receive(std::vector<End::Buffer>(9, {Bytes(8)}));
    link.receiver.poll();
    EXPECT_EQ(link.receiver.result, NCCL_INVALID_ARGUMENT);
}

TEST_P(NetContract, DeliversWhatWasSentBeforeTheSenderClosed)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    const End::Request &group = link.receiver.receive({{Bytes(500), 1}, {Bytes(500), 2}});
    link.receiver.poll();
    link.sender.send(pattern(500, 1), 1);
    link.sender.send(pattern(500, 2), 2);
    ASSERT_TRUE(drive([&] { return link.sender.poll(), link.sender.is_idle(); }));
    link.sender.close();

    ASSERT_TRUE(link.finish());
    EXPECT_EQ(group.message(0), pattern(500, 1));
    EXPECT_EQ(group.message(1), pattern(500, 2));
}

TEST_P(NetContract, ClosesWithRequestsOutstandingAndLeavesNoDescriptor)
{
    const std::vector<int> before = open_descriptors();
    {
        Link link(*table_);
        ASSERT_TRUE(link.establish());
        for (const int tag : {1, 2, 3}) {
            link.receiver.receive(1 << 18, tag + 1);
            link.sender.send(Bytes(1 << 18), tag);
        }
        link.receiver.poll();
        link.sender.poll();
        EXPECT_GT(link.receiver.in_flight(), 0);

        const Link never_accepted(*table_);
    }
    EXPECT_EQ(open_descriptors(), before);
}

TEST_P(NetContract, ClosesEverySocketOnExec)
{
    const std::vector<int> before = open_descriptors();
    Link link(*table_);
    const Link listening(*table_);
    ASSERT_TRUE(link.establish());

    const std::vector<int> after = open_descriptors();
    ASSERT_GT(after.size(), before.size());
    for (const int fd : after) {
        if (std::ranges::count(before, fd) == 0) {
            EXPECT_TRUE(fcntl(fd, F_GETFD) & FD_CLOEXEC) << fd;
        }
    }
}

TEST_P(NetContract, FailsToConnectToAListenerThatHasClosed)
{
    set("NCCL_SOCKET_RETRY_CNT", "2");
    set("NCCL_SOCKET_RETRY_SLEEP_MSEC", "1");
    ASSERT_EQ(start(*table_), NCCL_SUCCESS);
    Link link(*table_);
    link.close_listener();
    ASSERT_TRUE(drive([&] { return link.try_connect(); }));
    EXPECT_EQ(link.sender.result, NCCL_REMOTE_ERROR);
    EXPECT_THAT(warnings(),
                ElementsAre(AllOf(HasSubstr("to 127.0.0.1:"), HasSubstr("cannot connect"))));
}

TEST_P(NetContract, NamesBothVersionsWhenThePeerHasAnother)
{
    Link link(*table_);
    *(std::ranges::find(link.handle, '/') + 1) = '7';
    link.try_connect();
    EXPECT_EQ(link.sender.result, NCCL_INVALID_USAGE);
    EXPECT_THAT(warnings(),
                ElementsAre(testing::ContainsRegex("/[1-6], and its peer tactus-.*/7;")));
}

TEST_P(NetContract, RefusesTheHandleOfAnotherTransport)
{
    for (const Bytes &foreign : {pattern(NCCL_HANDLE_BYTES, 1), Bytes(NCCL_HANDLE_BYTES)}) {
        Link link(*table_);
        std::ranges::copy(foreign, link.handle.begin());
        link.try_connect();
        EXPECT_EQ(link.sender.result, NCCL_INVALID_USAGE);
        EXPECT_TRUE(std::ranges::equal(link.handle, foreign));
    }
    EXPECT_THAT(warnings(), AllOf(testing::SizeIs(2), Each(HasSubstr("same TACTUS_TRANSPORT"))));
}

TEST_P(NetContract, AcceptsOnlyThePeerThatWasInvited)
{
    Link link(*table_);
    Bytes stale(link.handle.begin(), link.handle.begin() + sizeof(greeting));
    stale[offsetof(greeting, secret)] ^= 1;

    std::list<Intruder> intruders;
    intruders.emplace_back(link.handle, stale);
    intruders.emplace_back(link.handle, pattern(500, 1));
    intruders.emplace_back(link.handle, pattern(3, 1));
    intruders.emplace_back(link.handle, Bytes());
    intruders.pop_back();
    for (int i = 0; i < 2 * MAX_CALLERS; i++)
        intruders.emplace_back(link.handle, Bytes());

    for (size_t i = 0; i < intruders.size() / 2; i++)
        ASSERT_FALSE(link.try_accept());
    ASSERT_TRUE(link.establish());
    EXPECT_TRUE(carries_a_message(link));
    EXPECT_THAT(warnings(), IsEmpty());
}

TEST_P(NetContract, AReceiverLearnsThatItsPeerDied)
{
    stop();
    int pipe_ends[2];
    ASSERT_EQ(pipe(pipe_ends), 0);
    std::optional<DoomedPeer> peer(std::in_place, [&] {
        start(*GetParam());
        Link link(*table_);
        if (read(pipe_ends[0], link.handle.data(), NCCL_HANDLE_BYTES) > 0)
            drive([&] { return link.try_connect(); });
        link.sender.send(pattern(100, 1));
        link.drive_until([] { return false; });
    });
    ASSERT_EQ(start(*GetParam()), NCCL_SUCCESS);
    Link link(*table_);
    ASSERT_EQ(write(pipe_ends[1], link.handle.data(), NCCL_HANDLE_BYTES), NCCL_HANDLE_BYTES);
    ASSERT_TRUE(drive([&] { return link.try_accept(); }));
    link.receiver.receive(100);
    ASSERT_TRUE(link.finish());

    link.receiver.receive(100);
    link.receiver.poll();
    peer.reset();
    EXPECT_FALSE(link.finish());
    EXPECT_EQ(link.receiver.result, NCCL_REMOTE_ERROR);
    EXPECT_THAT(warnings(), ElementsAre(AllOf(HasSubstr(properties().name),
                                              HasSubstr("receiving from 127.0.0.1:"))));
    close(pipe_ends[0]);
    close(pipe_ends[1]);
}

TEST_P(NetContract, AReceiverLearnsThatATagWillNeverCome)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    ASSERT_TRUE(carries_a_message(link));
    link.receiver.receive(100, 5);
    link.sender.close();
    EXPECT_FALSE(link.finish());
    EXPECT_EQ(link.receiver.result, NCCL_REMOTE_ERROR);
}

TEST_P(NetContract, ASenderLearnsThatItsPeerIsGone)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    link.sender.send(Bytes(kUnbufferable));
    link.sender.poll();
    link.receiver.close();

    EXPECT_FALSE(link.finish());
    EXPECT_EQ(link.sender.result, NCCL_REMOTE_ERROR);
    EXPECT_THAT(warnings(), ElementsAre(HasSubstr("sending to 127.0.0.1:")));
}

TEST_P(NetContract, AForkedChildNeitherEndsNorKeepsAConnection)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    ASSERT_TRUE(carries_a_message(link));

    // As the exit handlers that a data loader inherits would.
    const pid_t closer = fork();
    if (closer == 0) {
        link.sender.close();
        link.receiver.close();
        stop();
        _exit(0);
    }
    int status = -1;
    waitpid(closer, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(carries_a_message(link));

    const DoomedPeer holder([] {});
    link.sender.close();
    link.receiver.receive(8);
    EXPECT_FALSE(link.finish());
    EXPECT_EQ(link.receiver.result, NCCL_REMOTE_ERROR);
}

TEST_P(NetContract, KeepsAConnectionAfterTheLastFinalize)
{
    Link link(*table_);
    ASSERT_TRUE(link.establish());
    stop();
    EXPECT_TRUE(carries_a_message(link));
}

TEST_P(NetContract, ServesSetUpAndTransfersOnTwoThreadsAtOnce)
{
    Link busy(*table_);
    ASSERT_TRUE(busy.establish());

    std::atomic<bool> serving = true;
    std::thread service([&] {
        Bytes bytes(10000);
        for (int i = 0; i < 10; i++) {
            Link other(*table_);
            EXPECT_TRUE(other.establish());
            for (void *connection : {busy.sender.connection, busy.receiver.connection}) {
                void *memory;
                EXPECT_EQ(table_->io.register_memory(connection, bytes.data(), bytes.size(),
                                                     NCCL_POINTER_HOST, &memory),
                          NCCL_SUCCESS);
                EXPECT_EQ(table_->io.deregister_memory(connection, memory), NCCL_SUCCESS);
            }
        }
        serving = false;
    });
    for (int seed = 0; seed < 10 || (serving && seed < 500); seed++)
        EXPECT_TRUE(carries_a_message(busy, seed));
    service.join();
}
