# The CMake package and the pkg-config file. Both find the installation from where they are themselves.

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
