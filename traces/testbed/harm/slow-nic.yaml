# traces/harm/slow-nic.yaml, scaled down for the testbed. h0's link silently runs at 10%.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 1, host_link: 200Mbps, spine_link: 200Mbps}
duration: 40s
disturbances: [{link: "h0:leaf0", capacity: 10%}]
jobs:
  - {name: sick, hosts: [h0, h2], jitter: 5%, steps: [{compute: 60ms}, {allreduce: 750KB}]}
  - {name: healthy, hosts: [h1, h3], jitter: 5%, steps: [{compute: 60ms}, {allreduce: 3MB}]}
