// The headers of a Windows DLL: what it is for, and where its parts lie.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/model/library.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

class PeLayout {
 public:
  struct Section {
    std::string name;  ///< Cut to eight letters.
    uint64_t address = 0;
    Extent stored;
  };

  enum class Table : uint8_t { exports = 0, imports = 1, managed_code = 14 };

  static bool is_pe(std::string_view start) { return start.starts_with("MZ"); }

  /// Throws a corrupt Error where the headers are damaged or the file is cut short.
  explicit PeLayout(ByteSource& source);

  /// The bytes of an address: 4 or 8.
  uint64_t word_size() const { return m_word_size; }
  /// By its address in memory. Empty where it has none.
  Extent table(Table which) const { return m_tables.at(static_cast<size_t>(which)); }
  const std::vector<Section>& sections() const { return m_sections; }
  /// In the file. Empty where it has none of that name.
  Extent section(std::string_view name) const;
  /// The parts of a Linkage that the headers give.
  Linkage linkage() const;
  Version linker() const { return m_linker; }

  /// Headers for a DLL that has only these imports and sections. They fill `k_header_size` bytes.
  std::string headers_for(Extent imports, const std::vector<Section>& sections) const;
  static constexpr uint64_t k_header_size = 4 * k_kib;
  static constexpr size_t k_most_sections = 90;

 private:
  uint16_t m_machine = 0;
  uint16_t m_flags = 0;
  uint64_t m_word_size = 8;
  Version m_linker;
  std::string m_start_of_options;  ///< The optional header, up to its tables.
  std::array<Extent, 16> m_tables{};
  std::vector<Section> m_sections;
};

}  // namespace whlfit
