tactus_library(estimator
  SOURCES background.c burst.c capacity.c estimator.c rate_history.c hops.c paths.c path_problem.c
  LINKS tactus_traffic)
