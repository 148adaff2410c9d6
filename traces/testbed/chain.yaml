# Several shared links: a ring over three leaves meets one contender on one, and another on two more.
fabric:
  leaf_spine: {leaves: 4, hosts_per_leaf: 2, spines: 1, host_link: 400Mbps, spine_link: 400Mbps}
  goodput: 95.6%
duration: 6s
jobs:
  - name: ring
    hosts: [h0, h2, h4]
    start_spread: 140ms
    jitter: 5%
    steps: [{compute: 80ms}, {allreduce: 2MB}]
  - name: left
    hosts: [h1, h6]
    start_spread: 120ms
    jitter: 5%
    steps: [{compute: 70ms}, {allreduce: 2MB}]
  - name: right
    hosts: [h3, h5]
    start_spread: 160ms
    jitter: 5%
    steps: [{compute: 95ms}, {allreduce: 3MB}]
