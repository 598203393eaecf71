# The CMake package, the pkg-config file and the Debian packages. The first two find the installation from where they are themselves.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Sandstorm)

install(EXPORT SandstormTargets NAMESPACE Sandstorm:: DESTINATION ${package_dir})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/SandstormConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES cmake/SandstormConfig.cmake cmake/SandstormPlugin.cmake
              ${PROJECT_BINARY_DIR}/package/SandstormConfigVersion.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/sandstorm.pc.in ${PROJECT_BINARY_DIR}/package/sandstorm.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/sandstorm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES NOTICE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/sandstorm RENAME copyright)
if(nats_FOUND)
  install(FILES NOTICE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/sandstorm-nats RENAME copyright COMPONENT nats)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME sandstorm)
set(CPACK_PACKAGE_CONTACT "The Sandstorm for C++ project")
set(CPACK_DEBIAN_DEBUGINFO_PACKAGE ON) # it strips the files, and packs their symbols apart
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME sandstorm)
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The runner, its library and plugins, and the headers for writing more.")
set(CPACK_DEBIAN_MAIN_PACKAGE_DEPENDS python3) # for ssprofile-graph
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS "g++ (>= 4:16) | clang-22, cmake (>= 4.4), make, pkg-config, libgtest-dev, gnuplot-nox | gnuplot")
set(CPACK_DEBIAN_NATS_DESCRIPTION "The plugin that carries events between machines over NATS JetStream.")
set(CPACK_DEBIAN_NATS_PACKAGE_DEPENDS "sandstorm (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_NATS_PACKAGE_SUGGESTS nats-server)
include(CPack)
