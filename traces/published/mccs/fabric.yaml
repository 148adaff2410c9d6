# The RoCE testbed on which the authors of MCCS (SIGCOMM 2024) timed NCCL.
#
# It has two racks of two servers, and each server has two GPUs with a 50 Gbit/s NIC each. A GPU and
# its NIC are one host here, so h0 and h1 are the first server. NCCL ran two channels.
#
# The goodput is the only fitted constant: it is what one job in rack order reaches at 128 MiB.
# Each seed is one draw of the switches' hashes, so compare means over many: --seeds 400.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 4, spines: 2, host_link: 50Gbps, spine_link: 50Gbps}
  routing: ecmp
  connections: 2
  goodput: 90.5%
