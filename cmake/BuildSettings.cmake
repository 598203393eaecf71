# Settings for this project's own targets. None of them reaches a plugin built against the installation.

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Sandstorm needs GCC 16 or newer, but ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Set CXX to a newer one, and configure again with --fresh.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF) # there are none, and ccache cannot cache a scanned source

find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json program_options url)
find_package(OpenSSL 3 REQUIRED)
find_package(log4cplus 2 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
# Its CMake package insists on the HTTP server and client, which are not used.
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core>=1.0)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl>=7.87) # from there on, a call can be aborted during a lookup
pkg_check_modules(nats IMPORTED_TARGET libnats>=3.4) # only for the NATS plugin
find_file(SANDSTORM_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED
          DOC "The path of Chart.js 3's chart.min.js, which is built into the admin server")
find_file(SANDSTORM_DAGRE_JS dagre.min.js PATHS /usr/share/nodejs/dagre/dist REQUIRED
          DOC "The path of dagre 0.8's dagre.min.js, which is built into the admin server")

add_compile_options(-Wall -Wextra $<$<BOOL:${SANDSTORM_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_UNITY_BUILD)
  # It takes each included source for a header, and so objects to private types in the frames of coroutines.
  add_compile_options(-Wno-subobject-linkage)
endif()
add_link_options(LINKER:--build-id LINKER:--compress-debug-sections=zlib)
if(SANDSTORM_SANITIZE)
  add_compile_options(-fsanitize=${SANDSTORM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SANDSTORM_SANITIZE})
  # Asio puts fences round each handler, which ThreadSanitizer cannot model. Nothing here relies on them.
  add_compile_definitions(BOOST_ASIO_DISABLE_FENCED_BLOCK)
endif()

# The build tree has the installation's shape, and every path within either is relative.
set(SANDSTORM_PLUGIN_SUBDIR sandstorm/plugins)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(RELATIVE_PATH SANDSTORM_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

file(STRINGS ${PROJECT_SOURCE_DIR}/sandstorm/api/Plugin.h SANDSTORM_ABI_VERSION REGEX "^#define SANDSTORM_ABI_VERSION ")
string(REGEX MATCH "[0-9]+" SANDSTORM_ABI_VERSION "${SANDSTORM_ABI_VERSION}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sandstorm/api/Plugin.h)

# Under CMAKE_UNITY_BUILD, each folder of the target compiles as one file. Most of the time of a compiler or a linter
# goes into headers, which are then read once. So private names must differ within a folder.
function(sandstorm_unite_folders target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()
