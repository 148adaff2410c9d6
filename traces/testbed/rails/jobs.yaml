# Two tenants on hosts of four GPUs and four rails. Both cross between the racks, on every rail.
# The links are slow and the iterations long, so that sixteen ranks fit two cores.
fabric: {file: topology.conf, nics: 4, rails: 4, host_link: 200Mbps, uplink: 50Mbps, goodput: 95.6%}
duration: 12s
jobs:
  - name: a
    hosts: [gpu-a01, gpu-b01]
    gpus_per_host: 4
    start_spread: 600ms
    jitter: 5%
    steps: [{compute: 300ms}, {allreduce: 4MB}]
  - name: b
    hosts: [gpu-a02, gpu-b02]
    gpus_per_host: 4
    start_spread: 600ms
    jitter: 5%
    steps: [{compute: 300ms}, {allreduce: 4MB}]
