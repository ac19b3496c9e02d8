cmake_minimum_required(VERSION 3.24)
project(whlfit VERSION 0.2.0 LANGUAGES CXX)

option(WHLFIT_TESTS "Build the unit tests and the fuzzer on request" ON)
option(WHLFIT_STATIC_LIBARCHIVE "Link only libarchive's zip and tar code, for a small package" OFF)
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
include(cmake/Modules.cmake)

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
     rules/*.json rules/signatures/*.json rules/*.bin probes/*.ptx probes/*.py)
whlfit_embed("${PROJECT_BINARY_DIR}/embedded_files.cpp" ${embedded})

# docs/architecture.md says what each module is for.
whlfit_module(base)
whlfit_module(pep USES base)
whlfit_module(model USES pep)
whlfit_module(rules USES model)
whlfit_module(judge USES rules)
whlfit_module(solve USES judge)
whlfit_module(io USES base)
whlfit_module(gather USES rules io)
whlfit_module(app USES gather HIDES solve)
whlfit_module(render USES rules)
whlfit_module(cli USES app render)
target_sources(whlfit-base PRIVATE "${PROJECT_BINARY_DIR}/embedded_files.cpp")
target_link_libraries(whlfit-cli PRIVATE CLI11::CLI11)

add_executable(whlfit src/main.cpp)
target_link_libraries(whlfit PRIVATE whlfit-cli)
install(TARGETS whlfit)

if(WHLFIT_TESTS)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
