pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(sandstorm_runner ${sources})
add_executable(Sandstorm::runner ALIAS sandstorm_runner)
set_target_properties(sandstorm_runner PROPERTIES
  OUTPUT_NAME sandstorm EXPORT_NAME runner INSTALL_RPATH "$ORIGIN/${SANDSTORM_BIN_TO_LIB}")
target_include_directories(sandstorm_runner PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(sandstorm_runner PRIVATE Sandstorm::sandstorm Boost::program_options
                                               nlohmann_json::nlohmann_json PkgConfig::systemd Threads::Threads)
add_dependencies(sandstorm_runner sandstorm_plugins)
install(TARGETS sandstorm_runner EXPORT SandstormTargets)

configure_file(../ssprofile-graph ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ssprofile-graph COPYONLY)
install(PROGRAMS ../ssprofile-graph TYPE BIN)
install(FILES ${PROJECT_SOURCE_DIR}/docs/sandstorm.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# A unit needs the runner's whole path, which is known only when it is installed.
install(CODE "
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE runner)
  cmake_path(APPEND runner \"${CMAKE_INSTALL_BINDIR}\" sandstorm)
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/sandstorm@.service.in\" \"${CMAKE_CURRENT_BINARY_DIR}/sandstorm@.service\" @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sandstorm@.service DESTINATION lib/systemd/system)

# What `sandstorm new` writes is built into the runner.
file(GLOB templates CONFIGURE_DEPENDS template/*.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(entries "")
foreach(template IN LISTS templates)
  cmake_path(GET template STEM LAST_ONLY name)
  file(READ ${template} text)
  string(APPEND entries "{\"${name}\", R\"template(${text})template\"},\n")
endforeach()
file(CONFIGURE OUTPUT Templates.inc CONTENT "@entries@" @ONLY)
