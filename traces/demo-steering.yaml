# The second act of tactus-demo: four-spines.yaml, with an uplink that slows down half way through.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 4, spines: 4, host_link: 100Mbps, spine_link: 100Mbps}
  routing: ecmp
  goodput: 95.6%  # TCP's payload, for the simulator
duration: 13s
disturbances: [{at: 6s, link: "leaf0:spine0", capacity: 25%}]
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
