#pragma once

#include "whlfit/io/process.hpp"
#include "whlfit/model/environment.hpp"

#include <string>

namespace whlfit {

/// Asks an interpreter about itself. It starts at once, and works while the caller does.
class PythonQuery {
 public:
  explicit PythonQuery(std::string executable);
  /// Fills in the Python, and the processor, libc and loader variables as that Python has them.
  void finish(Environment& target);

 private:
  std::string m_executable;
  Child m_child;
};

}  // namespace whlfit
