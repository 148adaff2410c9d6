tactus_library(histogram SOURCES histogram.c LINKS tactus_base)
add_subdirectory(training)
add_subdirectory(standin)
add_subdirectory(emulator)
add_subdirectory(gpu)

tactus_library(testbed
  SOURCES
    child.c daemons.c exporter.c fault_injector.c jobs.c layout.c nccl_job.c nccl_topology.c
    network.c process_group.c programs.c queues.c run.c sandbox.c storage.c storage_client.c
    testbed.c watcher.c
  LINKS tactus_launch tactus_rpc tactus_results tactus_standin tactus_transfer PkgConfig::MNL)
add_subdirectory(rehearsal)
