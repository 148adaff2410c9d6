add_subdirectory(transport)
add_subdirectory(mocks)

add_library(plugin_rig STATIC rig/nccl.cc rig/world.cc)
set_target_properties(plugin_rig PROPERTIES UNITY_BUILD ON)
target_link_libraries(plugin_rig PUBLIC tactus_gate test_support ${CMAKE_DL_LIBS})

add_executable(plugin_job job.cc)
target_link_libraries(plugin_job PRIVATE plugin_rig)

tactus_test(plugin THREADED
  SOURCES
    chain_test.cc
    client_test.cc
    observer_test.cc
    process_test.cc
    progress_test.cc
    shim_test.cc
    throttle_test.cc
  LINKS plugin_rig
  NEEDS nccl-net-tactus mock_plugins plugin_job tactus tactus_embedded_agent
)
