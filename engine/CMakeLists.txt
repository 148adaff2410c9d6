add_subdirectory(baselines)
add_subdirectory(estimator)
add_subdirectory(policy)

tactus_library(engine
  SOURCES aim.c bottlenecks.c burst_limit.c engine.c events.c group.c link.c oracle.c orders.c
          pattern.c progress.c registry.c transfer.c view.c
  LINKS tactus_baselines tactus_estimator tactus_policy)
target_include_directories(tactus_engine SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
