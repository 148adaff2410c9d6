add_library(test_support STATIC support.cc)
target_link_libraries(test_support PUBLIC GTest::gtest GTest::gmock PkgConfig::YAJL)
add_subdirectory(training)
