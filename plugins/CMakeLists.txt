# The bundled plugins: one folder, one namespace and one library each. They use installed headers only.
add_custom_target(sandstorm_plugins)

function(bundle name package)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  sandstorm_add_plugin(sandstorm_${name} ${sources})
  set_target_properties(sandstorm_${name} PROPERTIES
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${SANDSTORM_PLUGIN_SUBDIR})
  add_dependencies(sandstorm_plugins sandstorm_${name})
  install(TARGETS sandstorm_${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${SANDSTORM_PLUGIN_SUBDIR} COMPONENT ${package})
endfunction()

foreach(name IN ITEMS basic copyfile echo haboob simplesa testserver wordcount)
  bundle(${name} main)
endforeach()

if(nats_FOUND)
  bundle(nats nats)
  set_target_properties(sandstorm_nats PROPERTIES OUTPUT_NAME jetstream) # libnats.so is nats.c
  target_link_libraries(sandstorm_nats PRIVATE PkgConfig::nats nlohmann_json::nlohmann_json Threads::Threads)
endif()
