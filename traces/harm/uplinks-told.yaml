# What the scheduler is told of uplinks-true.yaml.
fabric:
  leaf_spine: {leaves: 2, hosts_per_leaf: 2, spines: 1, host_link: 100Mbps, spine_link: 50Mbps}
