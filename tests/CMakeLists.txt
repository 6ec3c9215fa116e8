find_package(GTest REQUIRED)
find_path(rapidcheck_headers rapidcheck.h REQUIRED)
find_library(rapidcheck_library rapidcheck REQUIRED)
include(GoogleTest)

# Shared with the benchmarks.
tare_find_sources(sources support)
add_library(tare_test_support STATIC ${sources})
target_link_libraries(tare_test_support PUBLIC tare tare_internals hwy::hwy)
target_compile_definitions(tare_test_support PUBLIC TARE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

tare_find_sources(sources allocators core ops)
add_executable(tare_tests ${sources})
target_include_directories(tare_tests SYSTEM PRIVATE ${rapidcheck_headers})
target_link_libraries(tare_tests PRIVATE tare_test_support GTest::gmock_main ${rapidcheck_library})
gtest_discover_tests(tare_tests DISCOVERY_MODE PRE_TEST)
