tactus_library(attribution
  SOURCES attributor.c breakdown.c inquiry.c playback.c store.c store_query.c traffic.c
    wall_clock.c
  LINKS tactus_recording tactus_traffic Threads::Threads m)
