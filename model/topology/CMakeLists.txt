tactus_library(fabric
  SOURCES adapter_name.c clos.c fabric.c fabric_cables.c fabric_yaml.c host_names.c iblinkinfo.c
          ibnetdiscover.c nic_spec.c rails.c reading.c sheet.c slurm.c slurm_conf.c slurm_yaml.c
          subnet.c tier_header.c tiers.c topology.c tree.c
  LINKS tactus_input CSV::CSV)
