# Gathers the third-party libraries in one target, whlfit-dependencies.

find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt 10 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Threads REQUIRED)
# Only for its reader of Unicode encodings.
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)

add_library(whlfit-dependencies INTERFACE)
target_include_directories(whlfit-dependencies SYSTEM INTERFACE
  "${RAPIDJSON_INCLUDE_DIR}" "${TOML_INCLUDE_DIR}")
# libcurl is opened at run time. Naming it here gives its headers, and its folder for the RPATH.
target_link_libraries(whlfit-dependencies INTERFACE
  CURL::libcurl fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads
  ${CMAKE_DL_LIBS})

# For libraries that not every distribution ships with a CMake package.
function(whlfit_link name header)
  find_path(${name}_INCLUDE_DIR "${header}" REQUIRED)
  find_library(${name}_LIBRARY NAMES ${ARGN} REQUIRED)
  target_include_directories(whlfit-dependencies SYSTEM INTERFACE "${${name}_INCLUDE_DIR}")
  target_link_libraries(whlfit-dependencies INTERFACE "${${name}_LIBRARY}")
endfunction()

whlfit_link(LIEF LIEF/ELF/Parser.hpp LIEF)
whlfit_link(DEMANGLE llvm/Demangle/Demangle.h LLVMDemangle)
whlfit_link(ISAL isa-l/igzip_lib.h isal)
whlfit_link(ZSTD zstd.h zstd)
whlfit_link(YAML yaml-cpp/yaml.h yaml-cpp)
whlfit_link(PCRE2 pcre2.h pcre2-8)
target_compile_definitions(whlfit-dependencies INTERFACE PCRE2_CODE_UNIT_WIDTH=8)
if(WHLFIT_STATIC_LIBARCHIVE)
  whlfit_link(ARCHIVE archive.h libarchive.a)
  # Its zip writer refers to the writers of all formats, and those to libxml2.
  target_link_options(whlfit-dependencies INTERFACE LINKER:--gc-sections)
  whlfit_link(ZLIB zlib.h z)
  foreach(name IN ITEMS bz2 lzma)
    whlfit_link(${name} archive.h ${name})
  endforeach()
  target_link_libraries(whlfit-dependencies INTERFACE "${ZSTD_LIBRARY}" "${OPENSSL_CRYPTO_LIBRARY}")
else()
  whlfit_link(ARCHIVE archive.h archive)
endif()
