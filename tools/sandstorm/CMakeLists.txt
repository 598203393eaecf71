file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(sandstorm_runner ${sources})
add_executable(Sandstorm::runner ALIAS sandstorm_runner)
set_target_properties(sandstorm_runner PROPERTIES
  OUTPUT_NAME sandstorm EXPORT_NAME runner INSTALL_RPATH "$ORIGIN/${SANDSTORM_BIN_TO_LIB}")
target_include_directories(sandstorm_runner PRIVATE .)
target_link_libraries(sandstorm_runner PRIVATE Sandstorm::sandstorm Boost::program_options
                                               nlohmann_json::nlohmann_json Threads::Threads)
add_dependencies(sandstorm_runner sandstorm_plugins)
install(TARGETS sandstorm_runner EXPORT SandstormTargets)

configure_file(../ssprofile-graph ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ssprofile-graph COPYONLY)
install(PROGRAMS ../ssprofile-graph TYPE BIN)
