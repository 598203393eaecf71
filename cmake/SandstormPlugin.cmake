# sandstorm_add_plugin(NAME SOURCE...) builds libNAME.so, a plugin for the Sandstorm runner.
# The word SOURCES may stand before the sources.
function(sandstorm_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "" "" SOURCES)
  add_library(${name} MODULE ${plugin_UNPARSED_ARGUMENTS} ${plugin_SOURCES})
  target_link_libraries(${name} PRIVATE Sandstorm::sandstorm)
endfunction()
