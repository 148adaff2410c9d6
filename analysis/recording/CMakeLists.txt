tactus_library(recording
  SOURCES archive.c cables.c epoch_order.c frames.c intake.c job_runs.c labels.c overlap.c
    reader.c
  LINKS tactus_fabric tactus_input tactus_wire)
