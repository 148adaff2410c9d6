tactus_library(replay
  SOURCES archive.c capacity.c cycle.c frames.c history.c inquiry.c intake.c job_runs.c labels.c
    overlap.c pauses.c period.c phases.c placement.c playback.c replay.c rhythm.c stretches.c
    timeline.c transfers.c
  LINKS tactus_attribution tactus_scenario tactus_wire)
