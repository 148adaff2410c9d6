# A mixture of experts: two all-to-alls, and an all-reduce of the rest. h2 and h5 are spare.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 3, spines: 1, host_link: 200Mbps, spine_link: 200Mbps}
  goodput: 95.6%
jobs:
  - name: expert
    hosts: [h0, h1, h3, h4]
    jitter: 5%
    steps:
      - {compute: 70ms}
      - {allgather: 256B}
      - {alltoall: 600KB}
      - {compute: 80ms}
      - {alltoall: 600KB}
      - {compute: 60ms}
      - {allreduce: 600KB}
      - {allreduce: 64B}
