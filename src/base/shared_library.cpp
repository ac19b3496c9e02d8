#include "whlfit/base/shared_library.hpp"

#include "whlfit/base/error.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

namespace whlfit {

SharedLibrary::SharedLibrary(const char* name) : m_name(name), m_handle(dlopen(name, RTLD_LAZY)) {
  if (m_handle == nullptr) {
    throw Error(Error::Kind::system, dlerror());
  }
}

bool SharedLibrary::exists(const char* name) {
  // glibc searches all the same, and sets an error only where it finds nothing that it could load.
  return dlopen(name, RTLD_LAZY | RTLD_NOLOAD) != nullptr || dlerror() == nullptr;
}

void* SharedLibrary::find(const char* name) const {
  void* address = dlsym(m_handle, name);
  if (address == nullptr) {
    throw Error(Error::Kind::system, fmt::format("{} has no {}", m_name, name));
  }
  return address;
}

}  // namespace whlfit
