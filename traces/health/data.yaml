# Data parallel: two buckets of gradients, and a tiny all-reduce of the loss. h2 and h5 are spare.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 3, spines: 1, host_link: 200Mbps, spine_link: 200Mbps}
  goodput: 95.6%
jobs:
  - name: data
    hosts: [h0, h1, h3, h4]
    jitter: 4%
    steps:
      - {compute: 150ms}
      - {allreduce: 600KB, async: first}
      - {compute: 70ms}
      - {allreduce: 1MB}
      - {wait: first}
      - {compute: 10ms}
      - {allreduce: 64B}
