if(TACTUS_HAS_GPU_LIBRARIES)
  tactus_library(gpu SOURCES device.c expected.c workload.c
                 LINKS tactus_training ${NCCL_LIBRARY} ${CUDART_LIBRARY})
  target_include_directories(tactus_gpu SYSTEM PUBLIC ${NCCL_INCLUDE_DIR} ${CUDART_INCLUDE_DIR})
endif()
