tactus_library(replay
  SOURCES capacity.c cycle.c history.c pauses.c period.c phases.c replay.c stretches.c timeline.c
    transfers.c usual_iteration.c
  LINKS tactus_attribution tactus_scenario)
