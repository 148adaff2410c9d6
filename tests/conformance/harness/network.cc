#include "tests/conformance/harness/network.h"

namespace
{

// NCCL and the agent read NICs from sysfs, which shows the namespace of whoever mounted it.
const std::string kPrepare = "mount -t sysfs sysfs /sys; ip link set lo up; ";

Words shell(const std::string &script)
{
    return {"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; " + script};
}

Words inside(const Process &holder)
{
    return {"nsenter", "--target", std::to_string(holder.pid()), "--user",
            "--net",   "--mount",  "--preserve-credentials"};
}

void must_run(const Words &words)
{
    if (const Outcome outcome = run(words); outcome.status != 0)
        throw std::runtime_error(words.back() + ": " + outcome.err);
}

void hold(std::deque<Process> &holders, const Words &unshare, const std::string &script)
{
    const Process &holder = holders.emplace_back(
        unshare + shell(kPrepare + script + "echo ready; exec sleep infinity"));

    eventually([&] { return !holder.out().empty() || !holder.err().empty(); });
    if (holder.out().empty())
        throw std::runtime_error("cannot make a namespace: " + holder.err());
}

void plug_in(const Process &switches, const Process &holder, int host, const std::string &nic,
             size_t rail, int mbps)
{
    const std::string port = "h" + std::to_string(host) + "rail" + std::to_string(rail);

    must_run(inside(switches) +
             shell("ip link add " + port + " up master rail" + std::to_string(rail) +
                   " type veth peer " + nic + " netns " + std::to_string(holder.pid())));
    // The machine's own congestion control may be BBR, which now and then stops a flow for 200 ms.
    must_run(inside(holder) +
             shell("nic=" + nic + " subnet=10.77." + std::to_string(rail) +
                   " host=" + std::to_string(host + 1) + " mbps=" + std::to_string(mbps) + R"(
        ip address add $subnet.$host/24 dev $nic noprefixroute
        ip link set $nic up
        ip route add $subnet.0/24 dev $nic congctl cubic
        tc qdisc add dev $nic root tbf rate ${mbps}mbit burst 128k latency 200ms)"));
}

} // namespace

Network::Network(int hosts, const Words &nics, int mbps)
{
    // With a /dev/shm of its own, a rank that is killed leaves nothing of NCCL's behind.
    std::string script = "mount -t tmpfs tmpfs /dev/shm; ";

    for (size_t rail = 0; rail < nics.size(); rail++)
        script += "ip link add rail" + std::to_string(rail) + " up type bridge; ";
    hold(holders_, {"unshare", "--map-root-user", "--net", "--mount"}, script);
    if (nics.empty())
        return;
    for (int host = 0; host < hosts; host++) {
        hold(holders_, inside(holders_.front()) + Words{"unshare", "--net", "--mount"}, "");
        for (size_t rail = 0; rail < nics.size(); rail++)
            plug_in(holders_.front(), holders_.back(), host, nics[rail], rail, mbps);
    }
    // The kernel takes up to a second to report a carrier, and NCCL passes over a NIC without one.
    for (const Process &holder : holders_) {
        if (!eventually([&] {
                return run(inside(holder) + shell("ip link")).out.find("NO-CARRIER") ==
                       std::string::npos;
            }))
            throw std::runtime_error("a veth has no carrier");
    }
}

bool Network::is_possible()
{
    return run(Words{"unshare", "--map-root-user", "--net", "--mount"} + shell(kPrepare)).status ==
           0;
}

Words Network::enter(int host) const
{
    return inside(holders_.size() > 1 ? holders_.at(host + 1) : holders_.front());
}

void wire_soft_roce(int mbps)
{
    // Both addresses are this machine's, which Linux would otherwise not take from a wire. The
    // queue holds all that NCCL can have in flight, since RoCE recovers badly from a loss.
    must_run(shell("test -e /sys/class/infiniband/rxe0; mbps=" + std::to_string(mbps) + R"(
        ip link add wire1 mtu 4200 type veth peer wire2 mtu 4200
        for end in 1 2; do
            echo 1 >/proc/sys/net/ipv4/conf/wire$end/accept_local
            ip address add 198.51.100.$end/24 dev wire$end
            ip link set wire$end up
            tc qdisc add dev wire$end root tbf rate ${mbps}mbit burst 64k limit 32m
            rdma link add rxe$end type rxe netdev wire$end
        done)"));
}
