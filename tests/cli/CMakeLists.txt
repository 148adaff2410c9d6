add_subdirectory(launch)
add_subdirectory(staging)
tactus_test(files SOURCES outputs_test.cc NEEDS tactus)
