# Defines Sandstorm::sandstorm (the library), Sandstorm::runner and sandstorm_add_plugin().
include(${CMAKE_CURRENT_LIST_DIR}/SandstormTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/SandstormPlugin.cmake)
