# Tensor, pipeline and data parallel, 2 x 2 x 2, with a stage on each leaf. h2 and h5 are spare.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 3, spines: 1, host_link: 200Mbps, spine_link: 200Mbps}
  goodput: 95.6%
jobs:
  - name: pipeline
    hosts: [h0, h1, h3, h4]
    gpus_per_host: 2
    parallel: {tensor: 2, pipeline: 2}
    jitter: 3%
    steps:
      - {compute: 70ms}
      - {allreduce: 300KB, group: tensor}
      - {sendrecv: 300KB, group: pipeline}
      - {compute: 120ms}
      - {allreduce: 300KB, group: tensor}
      - {sendrecv: 300KB, group: pipeline_back}
      - {compute: 20ms}
      - {allreduce: 400KB, group: data}
      - {allreduce: 64B}
