set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib/stubs)

add_library(stub_nccl SHARED stub.c)
set_target_properties(stub_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2)
add_executable(stub_linked linked.c)
target_link_libraries(stub_linked PRIVATE stub_nccl)

function(stub_plugin name symbols)
  add_library(stub_${name} MODULE stub.c)
  target_compile_definitions(stub_${name} PRIVATE SYMBOLS=${symbols})
  add_dependencies(stub_linked stub_${name})
endfunction()

stub_plugin(plain ncclNetPlugin_v10)
stub_plugin(old ncclNetPlugin_v9)
stub_plugin(old_collnet ncclNetPlugin_v10,ncclCollNetPlugin_v9)
stub_plugin(full
  ncclNetPlugin_v10,ncclCollNetPlugin_v10,ncclTunerPlugin_v4,ncclGinPlugin_v11,ncclProfiler_v4)
stub_plugin(profiler ncclProfiler_v4)

tactus_test(launch
  SOURCES doctor_test.cc install_test.cc library_test.cc manual_test.cc run_test.cc
          transport_test.cc
  NEEDS manual runtime stub_linked site_net
)
target_compile_definitions(launch_test PRIVATE CMAKE_COMMAND="${CMAKE_COMMAND}"
                           C_COMPILER="${CMAKE_C_COMPILER}" SANITIZERS="${TACTUS_SANITIZE}"
                           INSTALL_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
