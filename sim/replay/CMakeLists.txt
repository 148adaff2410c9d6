tactus_library(replay
  SOURCES capacity.c cycle.c history.c pauses.c phases.c replay.c stretches.c timeline.c
    transfers.c usual_iteration.c
  LINKS tactus_period tactus_recording tactus_scenario)
