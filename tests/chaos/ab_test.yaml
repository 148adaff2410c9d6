# The jobs of scripts/bench/trial: the demo's three, and one that shares no link with them.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 5, spines: 1, host_link: 2Gbps, spine_link: 400Mbps}
duration: 24h
jobs:
  - name: a
    hosts: [h0, h5]
    jitter: 5%
    steps: &iteration
      - {compute: 115ms}
      - {allreduce: 2.4MB}
  - {name: b, hosts: [h1, h6], jitter: 5%, steps: *iteration}
  - {name: c, hosts: [h2, h7], jitter: 5%, steps: *iteration}
  - {name: apart, hosts: [h3, h4], jitter: 5%, steps: *iteration}
