# One job whose ring crosses racks at every hop, on the testbed of MCCS.
fabric: {file: fabric.yaml}
duration: 2s
jobs:
  - {name: red, hosts: [h0, h4, h2, h6], steps: [{allreduce: 128MiB}]}
