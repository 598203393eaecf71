find_package(TBB REQUIRED)
find_library(CAF_CORE caf_core REQUIRED)
find_path(MOODYCAMEL_INCLUDE concurrentqueue/blockingconcurrentqueue.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX /plugin/)
add_executable(sandstorm_bench ${sources})
set_target_properties(sandstorm_bench PROPERTIES OUTPUT_NAME sandstorm-bench UNITY_BUILD OFF)
target_include_directories(sandstorm_bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(sandstorm_bench SYSTEM PRIVATE ${MOODYCAMEL_INCLUDE})
target_link_libraries(sandstorm_bench PRIVATE Sandstorm::sandstorm Boost::headers TBB::tbb ${CAF_CORE}
                                              nlohmann_json::nlohmann_json PkgConfig::nats PkgConfig::curl
                                              PkgConfig::prometheus Threads::Threads)
sandstorm_add_plugin(swapped plugin/Swapped.cpp)
add_dependencies(sandstorm_bench sandstorm_runner swapped)
if(BUILD_TESTING)
  add_dependencies(sandstorm_bench sandstorm-simulate)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC warns inside moodycamel's header, for a token whose allocation failed.
  set_source_files_properties(chain/MoodycamelChain.cpp actors/ThreadActors.cpp
                              PROPERTIES COMPILE_OPTIONS -Wno-stringop-overflow)
endif()
