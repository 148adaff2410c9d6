add_subdirectory(launch)
tactus_test(files SOURCES flags_test.cc formats_test.cc outputs_test.cc NEEDS tactus)
