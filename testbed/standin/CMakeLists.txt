tactus_library(standin
  SOURCES communicator.c connections.c connector.c job.c kernel.c session.c work.c
  LINKS tactus_nccl tactus_training Threads::Threads ${CMAKE_DL_LIBS})

add_library(tactus_standin_vendor MODULE vendor.c)
set_target_properties(tactus_standin_vendor PROPERTIES OUTPUT_NAME tactus-testbed-vendor)
target_link_libraries(tactus_standin_vendor PRIVATE tactus_tcp)
tactus_install_for_jobs(tactus_standin_vendor)
