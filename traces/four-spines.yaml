# Four tenants whose connections fit exactly on four spines, two to an uplink.
#
#   h0 h1 h2 h3 - leaf0 = spine0..3 = leaf1 - h4 h5 h6 h7
#
# Each has two connections each way.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 4, spines: 4, host_link: 100Mbps, spine_link: 100Mbps}
  routing: ecmp
  goodput: 95.6%  # TCP's payload, for the simulator
duration: 10s
jobs:
  - name: a
    hosts: [h0, h4]
    start_spread: 250ms
    steps: &iteration
      - {compute: 50ms}
      - {allreduce: 2.4MB}
  - {name: b, hosts: [h1, h5], start_spread: 250ms, steps: *iteration}
  - {name: c, hosts: [h2, h6], start_spread: 250ms, steps: *iteration}
  - {name: d, hosts: [h3, h7], start_spread: 250ms, steps: *iteration}
