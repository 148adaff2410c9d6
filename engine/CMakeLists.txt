add_subdirectory(policy)

tactus_library(engine
  SOURCES aim.c engine.c group.c pattern.c progress.c transfer.c
    estimator/burst.c estimator/capacity.c estimator/hops.c estimator/links.c estimator/paths.c
    estimator/puzzle.c estimator/sample.c estimator/rate_history.c
  LINKS tactus_base tactus_fabric tactus_policy)
