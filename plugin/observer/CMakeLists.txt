tactus_library(observer
  SOURCES
    active.c communicator.c connection.c drain.c enqueued.c gpus.c hold.c kernel_events.c nics.c
    numbering.c observer.c progress.c report.c volume.c
  LINKS tactus_steered)
