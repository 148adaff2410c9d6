tactus_library(policy
  SOURCES
    guard.c
    optimiser.c
    registry.c
    ../baselines/aalo.c
    ../baselines/cassini.c
    ../baselines/circle.c
    ../baselines/crux.c
    ../baselines/fifo.c
    ../baselines/mltcp.c
    ../baselines/ranking.c
    ../baselines/sincronia.c
    ../baselines/varys.c
    tactus.c
    transfer.c
  LINKS tactus_traffic)
# In a large group nearly all time goes to one loop of the simplex method, which -O2 leaves scalar.
set_source_files_properties(optimiser.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
