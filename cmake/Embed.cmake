# Writes a source file that defines whlfit::embedded_files() over the given files.
# The assembler includes the bytes, so a large table costs no compile time.
function(whlfit_embed output)
  set(index 0)
  foreach(name IN LISTS ARGN)
    set(symbol "whlfit_embedded_${index}")
    list(APPEND paths "${PROJECT_SOURCE_DIR}/${name}")
    string(APPEND blobs
      "asm(R\"(.pushsection .rodata\n${symbol}: .incbin \"${PROJECT_SOURCE_DIR}/${name}\"\n"
      "${symbol}_end: .byte 0\n.popsection)\");\n"
      "extern \"C\" [[gnu::visibility(\"hidden\")]] const char ${symbol}[], ${symbol}_end[];\n")
    string(APPEND rows "      {\"${name}\", {+${symbol}, +${symbol}_end}},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include "whlfit/base/embedded.hpp"
@blobs@
std::span<const whlfit::EmbeddedFile> whlfit::embedded_files() {
  static const EmbeddedFile files[] = {
@rows@  };
  return files;
}
]])
  set_source_files_properties("${output}" PROPERTIES OBJECT_DEPENDS "${paths}")
endfunction()
