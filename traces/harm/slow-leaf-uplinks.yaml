# One leaf's uplinks silently run at a quarter of their speed.
fabric: {"leaf_spine": {"leaves": 4, "hosts_per_leaf": 4, "spines": 2, "host_link": "400Gbps", "spine_link": "400Gbps"}, "routing": "spray"}
disturbances: [{"link": "leaf0:spine0", "capacity": "25%"}, {"link": "leaf0:spine1", "capacity": "25%"}]
duration: "300s"
jobs:
  - {"name": "j0", "hosts": ["h2", "h7"], "gpus_per_host": 8, "jitter": "5%", "start": "94818us", "steps": [{"compute": "212979us"}, {"allreduce": "2433131356B"}]}
  - {"name": "j1", "hosts": ["h5", "h8", "h9", "h15"], "gpus_per_host": 8, "jitter": "5%", "start": "250252us", "steps": [{"repeat": 8, "steps": [{"compute": "23232us"}, {"alltoall": "895229308B"}]}]}
  - {"name": "j2", "hosts": ["h0", "h14"], "gpus_per_host": 8, "jitter": "5%", "start": "11965us", "steps": [{"repeat": 6, "steps": [{"allgather": "434171298B", "async": "w"}, {"compute": "10912us"}, {"wait": "w"}, {"reducescatter": "434171298B", "async": "g"}]}, {"wait": "g"}]}
  - {"name": "j3", "hosts": ["h1", "h4", "h10", "h13"], "gpus_per_host": 8, "jitter": "5%", "start": "139931us", "steps": [{"repeat": 6, "steps": [{"allgather": "388464342B", "async": "w"}, {"compute": "16446us"}, {"wait": "w"}, {"reducescatter": "388464342B", "async": "g"}]}, {"wait": "g"}]}
  - {"name": "j4", "hosts": ["h3", "h12"], "gpus_per_host": 8, "jitter": "5%", "start": "201006us", "steps": [{"repeat": 6, "steps": [{"allgather": "597729612B", "async": "w"}, {"compute": "38737us"}, {"wait": "w"}, {"reducescatter": "597729612B", "async": "g"}]}, {"wait": "g"}]}
  - {"name": "j5", "hosts": ["h6", "h11"], "gpus_per_host": 8, "jitter": "5%", "start": "770043us", "steps": [{"compute": "1301711us"}, {"allreduce": "28157587699B"}]}
