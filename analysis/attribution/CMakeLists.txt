tactus_library(attribution
  SOURCES attributor.c breakdown.c episodes.c inquiry.c playback.c reblame.c run_choice.c
    search.c store.c store_query.c traffic.c wall_clock.c
  LINKS tactus_recording tactus_traffic Threads::Threads m)
