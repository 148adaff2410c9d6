tactus_library(histogram SOURCES histogram.c LINKS tactus_base)
add_subdirectory(training)
add_subdirectory(standin)
add_subdirectory(emulator)
add_subdirectory(gpu)

tactus_library(testbed
  SOURCES child.c crew.c daemons.c disturber.c exporter.c jobs.c layout.c mover.c nccl_job.c
          nccl_topology.c network.c queues.c sandbox.c storage.c testbed.c trial.c watcher.c
  LINKS tactus_rpc tactus_results tactus_standin tactus_transfer PkgConfig::MNL)
