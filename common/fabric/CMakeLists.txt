tactus_library(fabric
  SOURCES clos.c fabric.c fabric_yaml.c ibnetdiscover.c nic_spec.c rails.c router.c slurm.c subnet.c
          tiers.c topology.c tree.c
  LINKS tactus_input)
