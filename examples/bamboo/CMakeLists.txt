# An application in the style of Bamboo, the largest program written for Java Sandstorm. Build it against an installed
# Sandstorm, and run build/node.
cmake_minimum_required(VERSION 4.4)
project(bamboo CXX)

if(NOT TARGET Sandstorm::sandstorm)
  find_package(Sandstorm REQUIRED)
endif()

# Shared, so that its singleton exists once however many plugins use it.
add_library(bamboo_common SHARED StandardStage.cpp Dispatcher.cpp)
target_link_libraries(bamboo_common PUBLIC Sandstorm::sandstorm)

add_executable(node node.cpp)
target_link_libraries(node PRIVATE bamboo_common)

foreach(name IN ITEMS Gossip Router Journal)
  sandstorm_add_plugin(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE bamboo_common)
  add_dependencies(node ${name})
endforeach()
target_compile_definitions(node PRIVATE PLUGIN_DIR="$<TARGET_FILE_DIR:Gossip>")
