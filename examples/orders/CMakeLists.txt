# An order service, which docs/service.md builds step by step. Build it against an installed Sandstorm.
cmake_minimum_required(VERSION 4.4)
project(orders CXX)

if(NOT TARGET Sandstorm::sandstorm)
  find_package(Sandstorm REQUIRED)
  enable_testing()
endif()
find_package(nlohmann_json 3.11 REQUIRED)
find_package(GTest REQUIRED)

sandstorm_add_plugin(orders orders.cpp)
target_link_libraries(orders PRIVATE nlohmann_json::nlohmann_json)
sandstorm_add_plugin(payments payments.cpp)

add_executable(orders_test orders_test.cpp orders.cpp)
target_link_libraries(orders_test PRIVATE Sandstorm::sandstorm nlohmann_json::nlohmann_json GTest::gtest_main)
if(PROJECT_IS_TOP_LEVEL)
  add_test(NAME orders COMMAND orders_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
