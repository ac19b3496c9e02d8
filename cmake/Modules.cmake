# whlfit_module(NAME [USES ...] [HIDES ...]) makes the library whlfit-NAME from src/NAME.
#
# A module sees the headers of those that it uses and no others, so a wrong dependency does not
# compile. For that, each has an include folder of its own with one link to include/whlfit/NAME.
# What it USES is passed on to its own users, and what it HIDES is not.
function(whlfit_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "USES;HIDES")
  list(TRANSFORM module_USES PREPEND whlfit-)
  list(TRANSFORM module_HIDES PREPEND whlfit-)

  set(headers "${PROJECT_BINARY_DIR}/modules/${name}/include")
  file(MAKE_DIRECTORY "${headers}/whlfit")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/include/whlfit/${name}" "${headers}/whlfit/${name}"
       SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "src/${name}/*.cpp")
  add_library(whlfit-${name} STATIC ${sources})
  target_include_directories(whlfit-${name} PUBLIC "${headers}")
  target_link_libraries(whlfit-${name} PUBLIC whlfit-dependencies ${module_USES}
                        PRIVATE ${module_HIDES})
  if(WHLFIT_SANITIZE)
    target_compile_options(whlfit-${name} PRIVATE -fsanitize-coverage=trace-pc)
  endif()

  if(name STREQUAL "base")
    target_precompile_headers(whlfit-base PRIVATE
      <algorithm> <any> <chrono> <filesystem> <functional> <map> <memory> <mutex> <optional>
      <ranges> <set> <span> <string> <thread> <unordered_map> <variant> <vector> <fmt/format.h>
      <fmt/ranges.h>)
  elseif(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(whlfit-${name} REUSE_FROM whlfit-base)
  endif()

  # For builds from cold: one translation unit a folder.
  set_target_properties(whlfit-${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    string(REGEX REPLACE ".*/([^/]+)/[^/]+$" "\\1" folder "${source}")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${folder}")
  endforeach()
endfunction()
