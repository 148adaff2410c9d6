# Three tenants whose all-reduces all cross one link. scripts/demo runs this.
#
#   h0 h1 h2 - leaf0 - spine0 - leaf1 - h3 h4 h5
#
# Each needs the link for 30% of its time, so all three fit if they take turns.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 3, spines: 1, host_link: 2Gbps, spine_link: 400Mbps}
  goodput: 95.6%  # TCP's payload, for the simulator
duration: 20s
jobs:
  - name: a
    hosts: [h0, h3]
    start_spread: 165ms  # a whole period: starting together would make the collisions worse
    jitter: 5%
    steps: &iteration
      - {compute: 115ms}
      - {allreduce: 2.4MB}
  - {name: b, hosts: [h1, h4], start_spread: 165ms, jitter: 5%, steps: *iteration}
  - {name: c, hosts: [h2, h5], start_spread: 165ms, jitter: 5%, steps: *iteration}
