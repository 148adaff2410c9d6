#include "tests/conformance/harness/spines.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <filesystem>
#include <net/ethernet.h>
#include <poll.h>
#include <sched.h>

namespace spines
{

// Each switch answers from one address. 0x37 hashes the five-tuple.
const std::string kScript = R"(
    PATH=$PATH:/usr/sbin:/sbin
    test -e /sys/class/infiniband/rxe0
    for switch in leaf0 leaf1 spine0 spine1 spine2 spine3; do
        ip netns add $switch
        ip netns exec $switch sh -ec 'cd /proc/sys/net/ipv4
            echo 1 >ip_forward; echo 0 >icmp_ratelimit
            echo 55 >fib_multipath_hash_fields; echo 3 >fib_multipath_hash_policy'
    done
    for leaf in 0 1; do
        own=198.18.$leaf other=198.18.$((1 - leaf)) nic=nic$leaf hops=
        ip link add $nic mtu 4200 up type veth peer host mtu 4200 netns leaf$leaf
        echo 1 >/proc/sys/net/ipv4/conf/$nic/accept_local
        ip address add $own.2/24 dev $nic
        ip -n leaf$leaf address add $own.1/24 dev host
        ip -n leaf$leaf link set host up
        ip route add $other.0/24 via $own.1 dev $nic metric 1
        for spine in 0 1 2 3; do
            ip -n leaf$leaf link add up$spine mtu 4200 up type veth \
                peer down$leaf mtu 4200 netns spine$spine
            ip -n leaf$leaf address add $own.1/32 dev up$spine
            ip -n spine$spine address add 198.19.0.$((spine + 1))/32 dev down$leaf
            ip -n spine$spine link set down$leaf up
            ip -n spine$spine route add $own.0/24 via $own.1 dev down$leaf onlink
            hops="$hops nexthop via 198.19.0.$((spine + 1)) dev up$spine onlink"
        done
        ip -n leaf$leaf route add $other.0/24 $hops
        rdma link add rxe$((leaf + 3)) type rxe netdev $nic
    done)";

// Offsets in an IPv4 packet with no options.
constexpr int kProtocol = 9;
constexpr int kSourceSubnet = 14;
constexpr int kSourcePort = 20;
constexpr int kDestinationPort = 22;
constexpr int kOpcode = 28;
constexpr int kQueuePair = 33;

// The first packet of an RDMA write that takes several. Credits and acknowledgements take one.
constexpr int kWriteFirst = 0x06;

int number_at(const unsigned char *bytes, int count)
{
    return count == 0 ? 0 : number_at(bytes, count - 1) << 8 | bytes[count - 1];
}

int open_in(const std::string &name)
{
    int fd = -1;

    std::thread([&] {
        const int space = open(("/run/netns/" + name).c_str(), O_RDONLY | O_CLOEXEC);

        if (setns(space, CLONE_NEWNET) == 0)
            fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, htons(ETHERTYPE_IP));
        close(space);
    }).join();

    const int bytes = 64 << 20;

    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof bytes) != 0)
        throw std::runtime_error("cannot capture on " + name);
    return fd;
}

} // namespace spines

void build_spines()
{
    if (std::filesystem::exists("/sys/class/infiniband/rxe4"))
        return;
    if (const Outcome outcome = run({"sh", "-ec", spines::kScript}); outcome.status != 0)
        throw std::runtime_error("cannot make the switches: " + outcome.err);
}

void PrintTo(const Sighting &sighting, std::ostream *stream)
{
    *stream << sighting.host << " from port " << sighting.port << " via " << sighting.spine;
}

Capture::Capture()
{
    for (int spine = 0; spine < kSpines; spine++)
        sockets_.push_back(spines::open_in("spine" + std::to_string(spine)));
    reader_ = std::thread(&Capture::read_packets, this);
}

Capture::~Capture()
{
    by_queue_pair();
    for (const int fd : sockets_)
        close(fd);
}

void Capture::read_packets()
{
    using namespace spines;

    for (bool was_over = false; !was_over; poll(nullptr, 0, 20)) {
        was_over = is_over_;
        for (int spine = 0; spine < kSpines; spine++) {
            for (unsigned char packet[40];
                 recv(sockets_[spine], packet, sizeof packet, MSG_DONTWAIT) == sizeof packet;) {
                const std::string host = "h" + std::to_string(packet[kSourceSubnet]);

                if (packet[kProtocol] == IPPROTO_UDP && packet[kOpcode] == kWriteFirst &&
                    number_at(packet + kDestinationPort, 2) == 4791)
                    seen_[{host, number_at(packet + kQueuePair, 3)}].insert(
                        {host, number_at(packet + kSourcePort, 2),
                         "198.19.0." + std::to_string(spine + 1)});
            }
        }
    }
}

std::map<std::pair<std::string, int>, std::set<Sighting>> Capture::by_queue_pair()
{
    is_over_ = true;
    if (reader_.joinable())
        reader_.join();
    return seen_;
}
