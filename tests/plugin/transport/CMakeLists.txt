add_library(net_contract OBJECT fixture.cc contract.cc moves.cc)
set_target_properties(net_contract PROPERTIES UNITY_BUILD ON)
target_link_libraries(net_contract PUBLIC test_support tactus_tcp tactus_verbs)

add_library(fake_verbs SHARED fake_verbs.c)
set_target_properties(fake_verbs PROPERTIES C_VISIBILITY_PRESET default)
target_include_directories(fake_verbs SYSTEM PUBLIC ${VERBS_INCLUDE_DIR})
target_compile_options(fake_verbs PRIVATE -Wno-unused-parameter)

tactus_test(transport THREADED
  SOURCES interface_test.cc tcp_test.cc verbs_test.cc ../../formats/transports_test.cc
  LINKS net_contract fake_verbs)
target_compile_definitions(transport_test PRIVATE FAKE_VERBS_LIBRARY="$<TARGET_FILE:fake_verbs>")

# It needs an RDMA device, so CTest does not know of it; scripts/test-verbs runs it.
add_executable(roce_test roce_test.cc)
target_link_libraries(roce_test PRIVATE net_contract GTest::gtest_main ${CMAKE_DL_LIBS})
add_dependencies(roce_test nccl-net-tactus)
