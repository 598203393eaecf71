# The bundled plugins: one folder, one namespace and one library each. They use installed headers only.
add_custom_target(sandstorm_plugins)

foreach(name IN ITEMS basic copyfile echo haboob simplesa testserver wordcount)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  sandstorm_add_plugin(sandstorm_${name} ${sources})
  set_target_properties(sandstorm_${name} PROPERTIES
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${SANDSTORM_PLUGIN_SUBDIR}
    INSTALL_RPATH "$ORIGIN/../..")
  add_dependencies(sandstorm_plugins sandstorm_${name})
  install(TARGETS sandstorm_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${SANDSTORM_PLUGIN_SUBDIR})
endforeach()
