tactus_library(estimator
  SOURCES background.c burst.c capacity.c estimator.c rate_history.c hops.c paths.c puzzle.c
  LINKS tactus_traffic)
