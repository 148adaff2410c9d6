if(NOT TACTUS_HAS_EMULATOR)
  return()
endif()

add_library(tactus-emulator MODULE
  attach.c
  idle.c
  process.c
  cuda/copy.c
  cuda/device.c
  cuda/driver.c
  cuda/event.c
  cuda/graph.c
  cuda/memory.c
  cuda/nvml.c
  cuda/stream.c
  cuda/task.c
  kernel/collective.c
  kernel/connection.c
  kernel/fiber.c
  kernel/function.c
  kernel/kernel.c
  kernel/p2p.c
  kernel/pat.c
  kernel/pipe.c
  kernel/protocol.c
  kernel/ring.c
  kernel/tree.c
  libnccl/layout.c
  libnccl/redirect.c
)
target_include_directories(tactus-emulator SYSTEM PRIVATE ${CUDART_INCLUDE_DIR})
target_link_libraries(tactus-emulator PRIVATE
  tactus_base PkgConfig::DW Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS tactus-emulator DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT gpu)
# Every byte of an all-reduce passes through the sums in this file.
set_source_files_properties(kernel/function.c PROPERTIES COMPILE_OPTIONS -O3)
