add_library(bench_harness STATIC harness.c)
target_link_libraries(bench_harness PUBLIC tactus_gate tactus_standin)
add_dependencies(bench_harness nccl-net-tactus)

add_executable(transport_bench transport.c)
target_link_libraries(transport_bench PRIVATE bench_harness)

# A sanitizer would not let the benchmark stand in for malloc().
if(TACTUS_SANITIZE)
  return()
endif()

foreach(name overhead wrapped)
  add_executable(plugin_${name} ${name}.c)
  target_link_libraries(plugin_${name} PRIVATE bench_harness)
  add_dependencies(plugin_${name} tactus_embedded_agent mock_vendor_v11)
endforeach()
