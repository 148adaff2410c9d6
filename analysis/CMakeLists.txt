add_subdirectory(recording)
add_subdirectory(attribution)
