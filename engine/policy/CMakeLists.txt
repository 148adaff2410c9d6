# A new policy's file goes in this list, and its name in ../registry.c.
tactus_library(policy
  SOURCES
    guard.c
    optimiser.c
    ranking.c
    shadow.c
    tactus.c
    transfer.c
  LINKS tactus_traffic)
# In a large group nearly all time goes to one loop of the simplex method, which -O2 leaves scalar.
set_source_files_properties(optimiser.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
