# api, core, lib and the test harness are one shared library, so that each global exists once in a process.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS api/*.cpp core/*.cpp lib/*.cpp testing/*.cpp)
add_library(sandstorm SHARED ${sources})
add_library(Sandstorm::sandstorm ALIAS sandstorm)
sandstorm_unite_folders(sandstorm)
set_target_properties(sandstorm PROPERTIES SOVERSION ${SANDSTORM_ABI_VERSION})
target_compile_features(sandstorm PUBLIC cxx_std_23)
target_include_directories(sandstorm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(sandstorm PRIVATE BOOST_DLL_USE_STD_FS SANDSTORM_VERSION="${PROJECT_VERSION}"
                                             SANDSTORM_PLUGIN_SUBDIR="${SANDSTORM_PLUGIN_SUBDIR}")
# Calls within the library go direct, not through the dynamic linker's tables.
target_compile_options(sandstorm PRIVATE -fno-semantic-interposition)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(sandstorm PRIVATE -mprfchw) # prefetch for writing; older processors ignore it
endif()
target_link_options(sandstorm PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
target_link_libraries(sandstorm PRIVATE Boost::headers Boost::json Boost::url log4cplus::log4cplus OpenSSL::SSL Threads::Threads
                                        nlohmann_json::nlohmann_json PkgConfig::prometheus PkgConfig::curl
                                        ${CMAKE_DL_LIBS})
target_link_libraries(sandstorm PRIVATE $<$<CXX_COMPILER_ID:Clang>:atomic>) # it does not inline an atomic optional

# Beast 1.81 asserts that a last chunk comes with five bytes at once, though it copes with fewer. In a debug build any
# client could end the process with that.
set_source_files_properties(lib/http/detail/RequestParser.cpp testing/detail/PlayedExchange.cpp
                            PROPERTIES COMPILE_DEFINITIONS BOOST_DISABLE_ASSERTS)

file(GLOB page_files CONFIGURE_DEPENDS lib/admin/page/*)
set_source_files_properties(lib/admin/PageFiles.cpp PROPERTIES
  OBJECT_DEPENDS "${page_files};${SANDSTORM_CHART_JS};${SANDSTORM_DAGRE_JS}"
  COMPILE_DEFINITIONS
    "SANDSTORM_PAGE_DIR=\"${CMAKE_CURRENT_SOURCE_DIR}/lib/admin/page\";\
SANDSTORM_CHART_JS=\"${SANDSTORM_CHART_JS}\";SANDSTORM_DAGRE_JS=\"${SANDSTORM_DAGRE_JS}\"")

install(TARGETS sandstorm EXPORT SandstormTargets)

# The subfolders of core and of each library are private, and so are lib/io and lib/admin.
install(DIRECTORY api DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sandstorm FILES_MATCHING PATTERN "*.h")
foreach(folder IN ITEMS core lib/aSocket lib/aDisk lib/aTLS lib/http testing)
  file(GLOB headers CONFIGURE_DEPENDS ${folder}/*.h)
  install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sandstorm/${folder})
endforeach()
