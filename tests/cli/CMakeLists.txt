add_subdirectory(launch)
add_subdirectory(staging)
tactus_test(files SOURCES flags_test.cc formats_test.cc outputs_test.cc NEEDS tactus)
