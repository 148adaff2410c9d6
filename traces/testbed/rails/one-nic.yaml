# The fabric of jobs.yaml from an operator who forgot `nics` and `rails`.
fabric: {file: topology.conf, host_link: 200Mbps, uplink: 50Mbps}
