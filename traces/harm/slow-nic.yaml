# h0's link silently runs at 10%. Only `sick` uses it; `healthy` must not pay.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 1, host_link: 400Gbps, spine_link: 400Gbps}
duration: 120s
disturbances: [{link: "h0:leaf0", capacity: 10%}]
jobs:
  - {name: sick, hosts: [h0, h2], jitter: 5%, steps: [{compute: 20ms}, {allreduce: 500MB}]}
  - {name: healthy, hosts: [h1, h3], jitter: 5%, steps: [{compute: 20ms}, {allreduce: 2GB}]}
