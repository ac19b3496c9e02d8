cmake_minimum_required(VERSION 3.24)
project(whlfit VERSION 0.1.0 LANGUAGES CXX)

option(WHLFIT_TESTS "Build the unit tests and the fuzzer on request" ON)
option(WHLFIT_STATIC_LIBARCHIVE "Link only libarchive's zip reader, for a small package" OFF)
option(WHLFIT_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)

# GCC's maybe-uninitialized misfires on std::optional.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
add_compile_definitions(_GLIBCXX_ASSERTIONS WHLFIT_VERSION="${PROJECT_VERSION}")
# DT_RPATH, unlike DT_RUNPATH, is searched before an LD_LIBRARY_PATH that may hold wrong libraries.
add_link_options(LINKER:--disable-new-dtags LINKER:--as-needed)
if(WHLFIT_SANITIZE)
  add_compile_options(-g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB embedded RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS
     rules/*.json rules/*.bin probes/*.ptx probes/*.py)
whlfit_embed("${PROJECT_BINARY_DIR}/embedded_files.cpp" ${embedded})

file(GLOB sources CONFIGURE_DEPENDS src/*/*.cpp src/*/*/*.cpp)
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(REMOVE_ITEM sources ${cli_sources})

add_library(whlfit-core STATIC ${sources} "${PROJECT_BINARY_DIR}/embedded_files.cpp")
target_include_directories(whlfit-core PUBLIC include)
target_link_libraries(whlfit-core PUBLIC whlfit-dependencies)
target_precompile_headers(whlfit-core PRIVATE
  <algorithm> <chrono> <filesystem> <functional> <map> <memory> <optional> <ranges> <set> <span>
  <string> <thread> <unordered_map> <vector> <fmt/format.h> <fmt/ranges.h>)

if(WHLFIT_SANITIZE)
  target_compile_options(whlfit-core PRIVATE -fsanitize-coverage=trace-pc)
endif()

add_executable(whlfit src/main.cpp ${cli_sources})
target_link_libraries(whlfit PRIVATE whlfit-core CLI11::CLI11)
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  target_precompile_headers(whlfit REUSE_FROM whlfit-core)
endif()
install(TARGETS whlfit)

# For builds from cold, such as the linter's and the fuzzer's: one translation unit a module.
set_target_properties(whlfit-core whlfit PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources cli_sources)
  string(REGEX REPLACE ".*/([^/]+)/[^/]+$" "\\1" module "${source}")
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${module}")
endforeach()

if(WHLFIT_TESTS)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
