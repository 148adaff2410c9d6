// Real probes, from a child in a network of its own that has one router.
#include "tests/support/support.h"

#include <arpa/inet.h>
#include <fstream>
#include <poll.h>

extern "C" {
#include "agent/paths/socket_prober.h"
#include "common/base/random.h"
}

namespace socket_prober_test
{

// The router would pass packets on to an address that nothing has.
const std::string kNetwork = R"(
    PATH=$PATH:/usr/sbin:/sbin
    ip link set lo up
    ip link add nic up type veth peer port netns $0
    ip link add spare up type veth peer unused
    ip address add 198.18.0.2/24 dev nic
    ip address add fd00::2/64 dev nic nodad
    ip route add 198.18.1.0/24 via 198.18.0.1 metric 2
    ip route add 198.18.1.128/25 dev spare
    ip route add fd01::/64 via fd00::1
    nsenter --target $0 --net sh -ec '
        echo 1 >/proc/sys/net/ipv4/ip_forward; echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
        ip link set port up
        ip address add 198.18.0.1/24 dev port
        ip address add fd00::1/64 dev port nodad
        ip route add 198.18.1.0/24 via 198.18.0.9
        ip route add fd01::/64 via fd00::9')";

// It may take a few, while the link comes up.
uint64_t probe_for_router(const char *source, const char *destination, uint8_t protocol)
{
    probe probe = {
        .ends = {.destination_port = ROCE_PORT, .protocol = protocol}, .port = 50000, .ttl = 1};
    socket_prober prober;
    error error;
    uint32_t slot = 0;
    uint64_t hop = 0;

    inet_pton(AF_INET6, source, probe.ends.source);
    inet_pton(AF_INET6, destination, probe.ends.destination);
    if (!socket_prober_open(&prober, &error))
        return 0;
    for (int i = 0; i < 100 && hop == 0; i++) {
        pollfd answer = {prober.epoll_fd, POLLIN};

        prober.prober.send(&prober.prober, 0, &probe);
        poll(&answer, 1, 200);
        socket_prober_next_answer(&prober, &slot, &hop);
        prober.prober.end(&prober.prober, 0);
    }
    socket_prober_close(&prober);
    return hop;
}

bool enter_own_network()
{
    const std::string user = std::to_string(getuid());

    return unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 &&
           (std::ofstream("/proc/self/uid_map") << "0 " + user + " 1" << std::flush).good();
}

// Returns the number of the first step that fails.
int probe_in_own_network()
{
    if (!enter_own_network())
        return 1;

    const Process router({"unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity"});
    in6_addr address;

    inet_pton(AF_INET6, "fd00::1", &address);

    const uint64_t ipv4 = 0xc6120001;
    const uint64_t ipv6 =
        random_mix_text(0, reinterpret_cast<const char *>(&address), sizeof address);

    if (!eventually([&] { return !router.out().empty(); }) ||
        run({"sh", "-ec", kNetwork, std::to_string(router.pid())}).status != 0)
        return 2;
    if (probe_for_router("::ffff:198.18.0.2", "::ffff:198.18.1.2", IPPROTO_TCP) != ipv4)
        return 3;
    // The host's routes prefer another interface than the one that RoCE would use.
    if (probe_for_router("::ffff:198.18.0.2", "::ffff:198.18.1.200", IPPROTO_UDP) != ipv4)
        return 4;
    if (probe_for_router("fd00::2", "fd01::2", IPPROTO_TCP) != ipv6)
        return 5;
    return probe_for_router("fd00::2", "fd01::2", IPPROTO_UDP) == ipv6 ? 0 : 6;
}

TEST(SocketProber, HearsTheRouterOverTcpAndUdpInBothFamilies)
{
    if (run({"unshare", "--map-root-user", "--net", "true"}).status != 0)
        SKIP_OUTSIDE_CI("this machine does not allow user namespaces");
    EXPECT_EXIT(_exit(probe_in_own_network()), testing::ExitedWithCode(0), "");
}

} // namespace socket_prober_test
