// Whether a library was built for NumPy 1 alone, and so cannot import NumPy 2.
//
// NumPy's headers compile import_array() into each library that uses its C interface. That is
// mostly an extension module, but pyarrow and torch keep it in a library that their module needs.
// The function calls PyCapsule_GetPointer, so the symbol table clears most libraries. For the rest
// its strings decide: its messages show that it is there, and only NumPy 2's tries numpy._core.

#pragma once

#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace whlfit {

/// `any` where its symbols show that it has no import_array(), and else `unread`.
/// `binary.elf` must be set, here and below.
Binary::Numpy numpy_by_symbols(const Binary& binary);

/// Reads its constants, where the symbols do not decide. Never `unread`.
Binary::Numpy read_numpy(const Binary& binary, const ElfLayout& layout,
                         const std::map<std::string, Extent>& sections, ByteSource& source);

/// The same for an installed file, which is opened only where the symbols do not decide.
/// Does not throw: `unread` where the file is gone or damaged.
Binary::Numpy read_installed_numpy(const Binary& binary, const std::string& path);

/// Passes a module's bytes through, and looks for the strings in what another reader asks for.
/// That reader must go forwards from the start.
class NumpyWatcher : public ByteSource {
 public:
  NumpyWatcher(ByteSource& source, const ElfLayout& layout, std::string_view module_name);

  uint64_t size() const override { return m_source.size(); }
  std::string_view chunk(uint64_t offset, uint64_t wanted) override;

  /// `unread` where the reader stopped before the module's strings.
  Binary::Numpy result() const;

 private:
  void search(std::string_view bytes);

  ByteSource& m_source;
  Extent m_constants;
  Extent m_code;       ///< The part of that which holds no strings.
  std::string m_name;  ///< With a zero byte on either side.
  uint64_t m_searched = 0;
  std::string m_tail;  ///< The last bytes searched, for a string that lies across two chunks.
  bool m_saw_import = false;
  bool m_saw_numpy2 = false;
  bool m_saw_name = false;
};

}  // namespace whlfit
