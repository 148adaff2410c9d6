add_subdirectory(recording)
add_subdirectory(attribution)
add_subdirectory(placement)
add_subdirectory(ab_test)
