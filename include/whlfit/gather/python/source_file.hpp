// What one Python file imports and opens when it is imported itself.
//
// Its statements are followed from the top. A branch or a loop makes what is in it less sure, and
// so does a `try` that carries on. A function or method counts as surely as its call.

#pragma once

#include "whlfit/gather/python/library_names.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/python_code.hpp"

#include <map>
#include <string>
#include <string_view>

namespace whlfit {

struct SourceFile {
  struct Call {
    Reach reach = Reach::unseen;
    Reaches libraries;  ///< Those that it is given by name.
  };
  using Calls = std::map<std::string, Call>;

  Reaches modules;  ///< As written, with the dots of a relative import.
  Reaches members;  ///< `a.b` for `from a import b`, which may be no module.
  /// For each of those, how surely a library that it opens by hand would fail this file too.
  Reaches openings;
  Reaches libraries;
  Reach opens = Reach::unseen;
  Calls calls;            ///< Of what it imported, by the whole name as written.
  Borrowings borrowings;  ///< Only from a skim. Its own package's names are among them.
  Patches patches;        ///< Not from a skim.
  DllFolders dll_folders = DllFolders::none;
};

/// `called` are its functions and classes that other files call while they are imported.
SourceFile read_source_file(std::string_view source, const LibraryNames& libraries, System system,
                            const SourceFile::Calls& called = {});

/// Faster, since it leaves out the functions that the file does not call.
SourceFile skim_source_file(std::string_view source, System system);

}  // namespace whlfit
