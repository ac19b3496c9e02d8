// What a package's Python code loads, as far as that can be told without running it.

#pragma once

#include "whlfit/base/text.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace whlfit {

/// How surely `import package` gets to something, and fails with it. Weakest first.
enum class Reach : uint8_t {
  unseen,   ///< No Python file names it. A compiled module still may.
  later,    ///< In a function, or in a module that the import does not get to.
  guarded,  ///< Under a `try` that would carry on without it.
  perhaps,  ///< Under a condition that is not known.
  surely,
};

using Reaches = std::map<std::string, Reach, std::less<>>;

void raise_reach(Reaches& reaches, std::string_view key, Reach reach);
Reach reach_in(const Reaches& reaches, std::string_view key);

/// What `import package` surely takes from other packages and the standard library. The names are
/// dotted, as far as the code spells them out: `numpy`, `numpy.float_`, `torch._six.inf`.
using Borrowings = std::set<std::string>;

/// What code does to other modules, by which it may get what they lack.
struct Patches {
  std::set<std::string> attributes;  ///< That it sets on a module, and "*" for a computed one.
  bool steers_imports = false;       ///< It changes `sys.path`, `sys.modules` or the finders.
};

/// The folders that code adds to Windows' search for DLLs.
enum class DllFolders : uint8_t {
  none,
  own,
  from_variables,  ///< Such as PATH or CUDA_PATH, which cannot be seen from here.
};

struct PythonCode {
  Reaches imported;  ///< Its own compiled files, by path.
  Reaches outside;   ///< Other packages' top-level modules.
  Reaches
      named;  ///< Libraries in its strings, by stem, and by whole name where it ends in a version.
  Reaches lost;                 ///< Private modules of its own that it has no file for.
  Reach opens = Reach::unseen;  ///< Of its calls to ctypes and the like.
  /// Compiled files for which Python can fall back on a source file.
  std::set<std::string> with_source;
  Strings main_modules;
  Patches patches;  ///< In the files that the import may get to.
  DllFolders dll_folders = DllFolders::none;
};

/// What a module's source and its compiled form have in common. For a package, its folder.
std::string without_ending(std::string_view path);

/// `a.b._C` for `a/b/_C.abi3.so`, and `a` for `a/__init__.py`. Empty where no import can name it.
std::string module_name(std::string_view path);

/// Whether people import that file itself, with no package around it.
inline bool is_public_top_module(std::string_view path) {
  return !contains(path, "/") && !path.starts_with('_');
}

std::string_view parent_module(std::string_view name);

/// `a.c` for `..c` in the package `a.b`.
std::string absolute_name(std::string_view written, std::string_view package);

/// "libfoo" for `lib/libfoo.so.2`.
std::string_view library_stem(std::string_view path);

}  // namespace whlfit
