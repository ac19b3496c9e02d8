#pragma once

#include <string>

namespace whlfit {

/// A library that whlfit opens for its own use, and never closes. Opening and binding throw a
/// system Error with the loader's reason.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name);

  /// Whether the loader finds a file of that name. None of its code is run.
  static bool exists(const char* name);

  template <typename Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(find(name));
  }

 private:
  void* find(const char* name) const;

  std::string m_name;
  void* m_handle;
};

}  // namespace whlfit
