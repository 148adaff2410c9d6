// Connections that move and split while they carry messages. The test plays the agent's part.
#include "tests/plugin/transport/contract.h"

#include <span>

extern "C" {
#include "common/base/random.h"
#include "plugin/client/client.h"
#include "plugin/steering/steered.h"
}

namespace moves
{

steered *establish_steered(Link &link)
{
    steered *own = nullptr;

    setenv("TACTUS_AGENT", "/nonexistent", 1);
    if (!client_start("test", 1))
        return nullptr;
    drive([&] {
        if (!link.sender.connection) {
            steered_begin_connect(link.handle.data(), 1);
            link.try_connect();
            own = steered_end_connect(link.sender.connection);
        }
        return (link.try_accept() && link.sender.connection) || link.sender.result != NCCL_SUCCESS;
    });
    return own;
}

// With no ports, it goes back to its first.
void order(steered *own, uint32_t number, const std::vector<uint16_t> &ports)
{
    connection_move move = {.generation = own->state.generation, .move = number};

    for (const uint16_t port : ports)
        move.subflows.ports[move.subflows.count++] = port;
    connection_entry_write_move(own->entry, &move);
}

// A move is made, if it is ready, while many messages of all sizes are on their way.
void carry_messages(Link &link, steered *own, struct random *random)
{
    std::vector<std::pair<Bytes, const End::Request *>> messages;

    for (int i = 0; i < 12; i++) {
        const Bytes bytes =
            pattern(random_next(random) % (1U << random_next(random) % 20), random_next(random));

        link.sender.send(bytes);
        link.sender.poll();
        steered_attend(own, true);
        messages.emplace_back(bytes, &link.receiver.receive(bytes.size()));
    }
    ASSERT_TRUE(link.finish());
    for (const auto &[bytes, receive] : messages)
        ASSERT_TRUE(receive->message() == bytes);
}

TEST_P(NetContract, MovesAndSplitsWithoutLosingOrReorderingAByte)
{
    Link link(*table_);
    steered *own = establish_steered(link);
    struct random random = {1};
    int made_count = 0;

    ASSERT_NE(own, nullptr);
    for (uint32_t number = 1; number <= 20; number++) {
        std::vector<uint16_t> ports(random_next(&random) % (MAX_SPLIT + 1));

        std::ranges::generate(ports, [&] { return steered_port_of(random_next(&random)); });
        order(own, number, ports);
        ASSERT_TRUE(eventually([&] {
            carry_messages(link, own, &random);
            return own->state.move == number || HasFatalFailure();
        }));
        made_count += std::ranges::equal(
            ports, std::span(own->state.subflows.ports, own->state.subflows.count));
    }
    // Some go back, and another program may have a port.
    EXPECT_GE(made_count, 10);
}

TEST_P(NetContract, KeepsOtherTagsGoingWhileAMoveWaitsBehindOne)
{
    Link link(*table_);
    steered *own = establish_steered(link);
    struct random random = {1};

    ASSERT_NE(own, nullptr);
    carry_messages(link, own, &random);
    order(own, 1, {steered_port_of(random_seed())});
    // Until the move is ready. The receiver must be waiting for something to take part.
    const End::Request &other = link.receiver.receive(100, 1);

    ASSERT_TRUE(link.drive_until([&] {
        steered_attend(own, false);
        return own->is_prepared || own->state.move == 1;
    }));
    if (table_ == &tcp_transport)
        link.sender.send(pattern(32 << 20, 1)); // verbs would put this off, and with it the next
    link.sender.poll();
    steered_attend(own, true);

    const End::Request &other_send = link.sender.send(pattern(100, 2), 1);

    ASSERT_TRUE(link.drive_until([&] { return other.done && other_send.done; }));
}

TEST_P(NetContract, ReportsAPeerThatGoesInTheMiddleOfAMove)
{
    Link link(*table_);
    steered *own = establish_steered(link);
    struct random random = {1};

    ASSERT_NE(own, nullptr);
    order(own, 1, {steered_port_of(random_seed()), steered_port_of(random_seed())});
    carry_messages(link, own, &random);
    order(own, 2, {steered_port_of(random_seed())});
    steered_attend(own, true);
    link.sender.close();
    link.receiver.receive(8);
    EXPECT_TRUE(link.drive_until([&] { return link.receiver.result == NCCL_REMOTE_ERROR; }));
}

TEST_P(NetContract, StaysWhereItIsWhenAMoveMakesNoSense)
{
    Link link(*table_);
    steered *own = establish_steered(link);
    struct random random = {1};

    ASSERT_NE(own, nullptr);
    order(own, 1, {22});
    carry_messages(link, own, &random);
    order(own, 2, {50001, 50002, 50003, 50004, 50005});
    carry_messages(link, own, &random);
    EXPECT_EQ(own->state.move, 2);
    EXPECT_FALSE(own->state.is_moved);
}

} // namespace moves
