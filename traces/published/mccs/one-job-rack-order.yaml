# One job whose ring visits the racks one after the other, on the testbed of MCCS.
fabric: {file: fabric.yaml}
duration: 2s
jobs:
  - {name: red, hosts: [h0, h2, h4, h6], steps: [{allreduce: 128MiB}]}
