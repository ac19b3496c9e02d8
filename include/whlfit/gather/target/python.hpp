#pragma once

#include "whlfit/gather/target/find_python.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/file_system.hpp"

#include <string>

namespace whlfit {

/// Adds what its files say to a Python whose prefixes and paths are known. `library` is the folder
/// of its standard library.
void complete_from_files(Python& python, const std::string& library, const FileSystem& files);

/// Throws a usage Error where its Python cannot be started from here.
void require_runnable(const Environment& target);

/// Asks an interpreter about itself. It starts at once, and works while the caller does.
class PythonQuery {
 public:
  explicit PythonQuery(FoundPython found);
  const std::string& executable() const { return m_found.executable; }
  /// Fills in the Python, and the processor, libc and loader variables as that Python has them.
  void finish(Environment& target);

 private:
  FoundPython m_found;
  Child m_child;
};

}  // namespace whlfit
