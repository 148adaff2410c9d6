tactus_library(fluid
  SOURCES control.c counters.c disturbance.c event_queue.c fast_control.c job.c network.c profiler.c
          sharing.c simulation.c standalone.c storage.c stream.c sweep.c traffic_map.c
  LINKS tactus_engine tactus_gate tactus_results tactus_scenario tactus_wire Threads::Threads)
