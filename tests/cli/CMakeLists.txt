add_subdirectory(launch)
add_subdirectory(staging)
