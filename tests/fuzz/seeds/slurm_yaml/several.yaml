# The second is the default.
- topology: ethernet
  tree:
    switches:
      - {switch: s1, nodes: "n[1-6]"}
- topology: racks
  cluster_default: true
  block:
    block_sizes: [4, 8]
    blocks:
      - block: b1
        nodes: n[1-4]
      - block: b2
        nodes: [n5, "n[6-8]"]
- topology: any
  cluster_default: false
  flat: true
