find_library(GLPK_LIBRARY glpk REQUIRED)
tactus_test(engine
  SOURCES
    comparison_test.cc
    engine_test.cc
    estimator_test.cc
    iteration_test.cc
    property_test.cc
    transfer_test.cc
    policy/sharing_test.cc
    policy/tactus_test.cc
    steering/balancer_test.cc
    steering/health_test.cc
  LINKS tactus_engine ${GLPK_LIBRARY}
  NEEDS tactus
)
