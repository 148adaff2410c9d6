tactus_library(estimator
  SOURCES background.c burst.c capacity.c estimator.c rate_history.c
  LINKS tactus_traffic)
