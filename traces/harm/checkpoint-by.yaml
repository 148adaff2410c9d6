# A checkpoint's deadline is much later than the next checkpoint, for which its job must wait.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 4, spines: 1, host_link: 400Gbps, spine_link: 400Gbps}
duration: 600s
jobs:
  - {name: a, hosts: [h0, h4], jitter: 5%, steps: [{compute: 200ms}, {allreduce: 500MB}, {write: 200GB, to: h3, every: 200, by: 10min}]}
  - {name: b, hosts: [h1, h5], jitter: 5%, steps: [{compute: 20ms}, {allreduce: 5GB}]}
  - {name: c, hosts: [h2, h6], jitter: 5%, steps: [{compute: 30ms}, {allreduce: 4GB}]}
