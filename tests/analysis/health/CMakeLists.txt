add_library(top_tables STATIC ${PROJECT_SOURCE_DIR}/cli/status_text.c
                              ${PROJECT_SOURCE_DIR}/cli/top_tables.c)
target_link_libraries(top_tables PUBLIC tactus_wire)

tactus_test(health
  SOURCES output_test.cc sharing_test.cc stall_test.cc straggler_test.cc
  LINKS top_tables training_model
  NEEDS tactus
)
