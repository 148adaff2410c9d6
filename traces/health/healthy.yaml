# Five jobs with nothing wrong, which share the uplinks and write checkpoints to h10 and h21.
# `scripts/bench/health healthy` also pauses them, and makes one stage of the pipeline longer.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 11, spines: 1, host_link: 200Mbps, spine_link: 400Mbps}
  goodput: 95.6%
jobs:
  - name: data
    hosts: [h0, h1, h11, h12]
    jitter: 8%
    steps:
      - {compute: 450ms}
      - {allreduce: 600KB, async: first}
      - {compute: 200ms}
      - {allreduce: 1MB}
      - {wait: first}
      - {compute: 30ms}
      - {allreduce: 64B}
      - {write: 50MB, to: h10, every: 150}
  - name: sharded
    hosts: [h2, h3, h13, h14]
    start: 4s
    jitter: 5%
    steps:
      - {allgather: 800KB}
      - {allgather: 800KB, async: second}
      - {compute: 150ms}
      - {wait: second}
      - {compute: 450ms}
      - {reducescatter: 800KB, async: gradients}
      - {compute: 250ms}
      - {reducescatter: 1MB}
      - {wait: gradients}
      - {allreduce: 64B}
      - {write: 30MB, to: h21, every: 100, by: 60s}
  - name: pipeline
    hosts: [h4, h5, h15, h16]
    gpus_per_host: 2
    parallel: {tensor: 2, pipeline: 2}
    start: 8s
    jitter: 4%
    steps:
      - {compute: 250ms}
      - {allreduce: 300KB, group: tensor}
      - {sendrecv: 300KB, group: pipeline}
      - {compute: 450ms}
      - {allreduce: 300KB, group: tensor}
      - {sendrecv: 300KB, group: pipeline_back}
      - {compute: 60ms}
      - {allreduce: 400KB, group: data}
      - {allreduce: 64B}
      - {write: 20MB, to: h21, every: 200}
  - name: expert
    hosts: [h6, h7, h17, h18]
    start: 12s
    jitter: 10%
    steps:
      - {compute: 250ms}
      - {allgather: 256B}
      - {alltoall: 600KB}
      - {compute: 300ms}
      - {alltoall: 600KB}
      - {compute: 200ms}
      - {allreduce: 600KB}
      - {allreduce: 64B}
      - {write: 30MB, to: h10, every: 250, coordinated: false}
  # It ends, as jobs do.
  - name: short
    hosts: [h8, h19]
    start: 20s
    iterations: 100
    jitter: 5%
    steps: [{compute: 400ms}, {allreduce: 1MB}]
