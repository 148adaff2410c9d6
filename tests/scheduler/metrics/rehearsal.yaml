# For scripts/test-prometheus: two jobs that have the host h1 in common, and one apart from them.
fabric:
  leaf_spine: {leaves: 1, hosts_per_leaf: 5, spines: 1, host_link: 200Mbps, spine_link: 200Mbps}
  goodput: 95.6%
jobs:
  - {name: first, hosts: [h0, h1], steps: [{compute: 100ms}, {allreduce: 100KB}]}
  - {name: second, hosts: [h2, h1], steps: [{compute: 100ms}, {allreduce: 100KB}]}
  - {name: third, hosts: [h3, h4], steps: [{compute: 100ms}, {allreduce: 100KB}]}
