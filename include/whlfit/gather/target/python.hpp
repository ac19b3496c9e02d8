#pragma once

#include "whlfit/gather/target/find_python.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/environment.hpp"

#include <string>

namespace whlfit {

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
