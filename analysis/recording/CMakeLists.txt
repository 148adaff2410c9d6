tactus_library(recording
  SOURCES archive.c budget.c cables.c catalog.c epoch_order.c frames.c health_copy.c intake.c
    job_runs.c labels.c overlap.c reader.c
  LINKS tactus_fabric tactus_input tactus_wire)
