add_executable(control_bench crowd.c latency.c main.c server.c)
target_link_libraries(control_bench PRIVATE tactus_rpc tactus_json tactus_testbed)
add_dependencies(control_bench tactus unchecked_scheduler)
