add_library(fault_run STATIC cluster.c fault.c fault_run.c invariants.c)
target_link_libraries(fault_run PUBLIC tactus_real_control)

add_executable(faults main.c)
target_link_libraries(faults PRIVATE fault_run)

tactus_test(faults SOURCES faults_test.cc LINKS fault_run)
