add_subdirectory(gpu)
tactus_test(testbed
  SOURCES
    chaos_test.cc
    command_test.cc
    fabric_flags_test.cc
    histogram_test.cc
    kernel_test.cc
    outage_test.cc
    rails_test.cc
    steering_test.cc
  LINKS
    tactus_replay
    tactus_testbed
  NEEDS
    chaos testbed_programs
)
