if(NOT TACTUS_HAS_EMULATOR OR NOT TACTUS_HAS_GPU_LIBRARIES)
  tactus_test(conformance SOURCES absent_test.cc)
  return()
endif()

add_executable(nccl_job
  job/main.c
  job/operation.c
  job/overlap.c
  job/rank.c
  job/repeat.c
  job/timings.c
)
target_include_directories(nccl_job SYSTEM PRIVATE ${NCCL_INCLUDE_DIR} ${CUDART_INCLUDE_DIR})
target_link_libraries(nccl_job PRIVATE
  tactus_base ${NCCL_LIBRARY} ${CUDART_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})

add_library(site_net MODULE site_net.c)
target_link_libraries(site_net PRIVATE tactus_tcp)
# Up to 2.27, NCCL closes a plugin's library while its proxy thread may still call it.
target_link_options(site_net PRIVATE LINKER:-z,nodelete)
add_library(site_profiler MODULE site_profiler.c)
set_target_properties(site_net PROPERTIES OUTPUT_NAME nccl-net-site)
set_target_properties(site_profiler PROPERTIES OUTPUT_NAME nccl-profiler-site)
add_library(stripped_nccl MODULE stripped_nccl.c)
target_link_options(stripped_nccl PRIVATE -s)

add_library(nccl_harness STATIC
  harness/cluster.cc
  harness/job.cc
  harness/network.cc
  harness/spines.cc
  harness/topology.cc
)
set_target_properties(nccl_harness PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(nccl_harness PRIVATE TACTUS_NCCL_LIBRARY="${NCCL_LIBRARY}")
target_link_libraries(nccl_harness PUBLIC test_support)
add_dependencies(nccl_harness tactus tactus-emulator nccl-net-tactus nccl_job site_net
  tactus_verbs_stand_in)

tactus_test(conformance
  SOURCES counting_test.cc emulator_test.cc holding_test.cc loading_test.cc progress_test.cc
    reporting_test.cc
  LINKS nccl_harness plugin_rig tactus_wire
  NEEDS tactus_embedded_agent site_profiler stripped_nccl
)
# A sanitizer's slowness would be taken for a fault in pacing.
if(NOT TACTUS_SANITIZE)
  tactus_test(pacing SERIAL SOURCES pacing_test.cc LINKS nccl_harness)
endif()

# Not for CTest: scripts/test-verbs runs it in a machine that has an RDMA device.
add_executable(ib_test ib_test.cc ib_steering_test.cc)
add_library(fake_mlx5 SHARED fake_mlx5.c)
set_target_properties(fake_mlx5 PROPERTIES OUTPUT_NAME mlx5 SOVERSION 1 C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(ib_test PRIVATE FAKE_MLX5_LIBRARY="$<TARGET_FILE:fake_mlx5>")
add_dependencies(ib_test fake_mlx5)
target_link_libraries(ib_test PRIVATE nccl_harness GTest::gtest_main)

add_executable(nccl_bench bench.cc)
target_link_libraries(nccl_bench PRIVATE nccl_harness)
