add_subdirectory(topology)
add_subdirectory(traffic)
add_subdirectory(counters)
add_subdirectory(period)
