# Sharded as by FSDP: gathers and scatters overlap the compute. h2 and h5 are spare.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 3, spines: 1, host_link: 200Mbps, spine_link: 200Mbps}
  goodput: 95.6%
jobs:
  - name: sharded
    hosts: [h0, h1, h3, h4]
    jitter: 4%
    steps:
      - {allgather: 800KB}
      - {allgather: 800KB, async: second}
      - {compute: 40ms}
      - {wait: second}
      - {compute: 110ms}
      - {reducescatter: 800KB, async: gradients}
      - {compute: 70ms}
      - {reducescatter: 1MB}
      - {wait: gradients}
      - {allreduce: 64B}
