# The jobs of the chaos run. They share one link, and compute for less than a lease, so that every
# rank has an order at all times. Each holds its sends in another way: tcp, wrapped and nccl.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 1, host_link: 1Gbps, spine_link: 200Mbps}
duration: 24h
jobs:
  - name: a
    hosts: [h0, h2]
    jitter: 5%
    steps: &iteration
      - {compute: 60ms}
      - {allreduce: 300KB}
  - {name: b, hosts: [h1, h3], jitter: 5%, steps: *iteration}
  - {name: c, hosts: [h0, h3], jitter: 5%, steps: *iteration}
