cmake_minimum_required(VERSION 4.4)
project(Sandstorm VERSION 0.2.0 DESCRIPTION "A staged event-driven runtime for C++" LANGUAGES CXX)

include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)

option(BUILD_TESTING "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SANDSTORM_BENCHMARKS "Build the benchmark, which needs its peers' packages" OFF)
option(SANDSTORM_FUZZERS "Add the libFuzzer targets" OFF)
option(SANDSTORM_WERROR "Treat warnings as errors" OFF)
set(SANDSTORM_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

include(cmake/BuildSettings.cmake)
include(cmake/SandstormPlugin.cmake)

# What is installed has debug symbols, optimised or not. The tests do without, and build sooner.
get_directory_property(without_symbols COMPILE_OPTIONS)
add_compile_options($<$<CONFIG:Release>:-g>)
add_subdirectory(sandstorm)
add_subdirectory(plugins)
add_subdirectory(tools/sandstorm)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${without_symbols}")
include(cmake/Package.cmake)

if(BUILD_TESTING AND PROJECT_IS_TOP_LEVEL)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SANDSTORM_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
if(SANDSTORM_BENCHMARKS)
  add_subdirectory(tools/bench)
  # So that clang-tidy sees them.
  add_subdirectory(examples/bamboo EXCLUDE_FROM_ALL)
  add_subdirectory(examples/orders EXCLUDE_FROM_ALL)
endif()
