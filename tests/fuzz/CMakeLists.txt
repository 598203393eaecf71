# libFuzzer targets for the project's own parsers. With g++ they are only compiled, for clang-tidy.
function(add_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  if(SANDSTORM_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${name} Entry.cpp ${name}.cpp ${ARGN})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL Entry.cpp ${name}.cpp)
  endif()
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tools/sandstorm)
  target_link_libraries(fuzz_${name} PRIVATE Sandstorm::sandstorm nlohmann_json::nlohmann_json)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_custom_target(fuzzers)
add_fuzzer(config)
add_fuzzer(library tools/sandstorm/workers/Link.cpp)
add_fuzzer(link tools/sandstorm/workers/Link.cpp tools/sandstorm/workers/Request.cpp)
add_fuzzer(nats plugins/nats/Headers.cpp plugins/nats/PublishAnswer.cpp)
add_fuzzer(selection plugins/haboob/Selection.cpp)
add_fuzzer(url plugins/haboob/DocumentRoot.cpp plugins/haboob/FileWatch.cpp plugins/haboob/MediaTypes.cpp
           plugins/haboob/Page.cpp)

# A small library, as the first input for the scan.
add_library(fuzz_seed MODULE EXCLUDE_FROM_ALL Seed.cpp)
target_include_directories(fuzz_seed PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(fuzz_seed PRIVATE -Os -g0 -fno-sanitize=all)
set_target_properties(fuzz_seed PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/corpus/library)
add_dependencies(fuzzers fuzz_seed)
