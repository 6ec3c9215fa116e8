find_package(benchmark REQUIRED)

tare_find_sources(sources .)
add_executable(tare_benchmarks ${sources})
target_link_libraries(tare_benchmarks PRIVATE tare_test_support benchmark::benchmark)
