find_package(GTest REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CppUnit REQUIRED IMPORTED_TARGET cppunit)
include(GoogleTest)

# The scheduler on simulated cores, for tests and for the benchmark. It has to be quick.
add_library(simulation STATIC simulation/Simulation.cpp)
target_link_libraries(simulation PUBLIC Sandstorm::sandstorm Boost::headers)
if(SANDSTORM_BENCHMARKS)
  add_executable(sandstorm-simulate simulation/main.cpp)
  target_link_libraries(sandstorm-simulate PRIVATE simulation nlohmann_json::nlohmann_json)
endif()

# Tests are built for checking, not for speed, and this shortens their compile time.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_subdirectory(fixtures)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC Sandstorm::sandstorm Threads::Threads)
set_source_files_properties(support/Paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")

# The Java API's contracts, through public headers, under each thread manager.
file(GLOB sources CONFIGURE_DEPENDS conformance/*.cpp)
add_executable(conformance ${sources})
target_link_libraries(conformance PRIVATE test_support PkgConfig::CppUnit)
foreach(manager IN ITEMS TPPTM TPSTM)
  add_test(NAME conformance.${manager} COMMAND conformance ${manager})
  set_tests_properties(conformance.${manager} PROPERTIES TIMEOUT 120)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS api/*.cpp core/*.cpp lib/*.cpp testing/*.cpp plugins/*.cpp tools/*.cpp)
if(NOT nats_FOUND)
  list(FILTER sources EXCLUDE REGEX /plugins/nats/)
endif()
add_executable(unit_tests ${sources})
sandstorm_unite_folders(unit_tests)
target_link_libraries(unit_tests PRIVATE test_support simulation GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json
                                         OpenSSL::SSL log4cplus::log4cplus)
target_link_libraries(unit_tests PRIVATE $<TARGET_NAME_IF_EXISTS:PkgConfig::nats>)
add_dependencies(unit_tests sandstorm_runner test_fixtures)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 120)

if(NOT SANDSTORM_SANITIZE)
  foreach(model IN ITEMS pool pause bias)
    add_test(NAME model.${model} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/models/check
                                         ${CMAKE_CURRENT_SOURCE_DIR}/models/${model}.pml)
    set_tests_properties(model.${model} PROPERTIES TIMEOUT 300)
  endforeach()
  file(GLOB scripts CONFIGURE_DEPENDS browser/*.test.js)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    add_test(NAME browser.${name} COMMAND node --test ${script})
    set_tests_properties(browser.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT SANDSTORM_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
  foreach(name IN ITEMS fetchcontent tutorial new bamboo orders coroutines porting deb abi)
    add_test(NAME package.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/${name} ${PROJECT_BINARY_DIR})
    set_tests_properties(package.${name} PROPERTIES TIMEOUT 900 LABELS package RESOURCE_LOCK installation)
  endforeach()
endif()
