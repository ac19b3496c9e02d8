#include "whlfit/gather/python/library_names.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/python_code.hpp"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

bool is_in_file_name(char c) {
  return is_alnum(c) || c == '_' || c == '-' || c == '+';
}

}  // namespace

void LibraryNames::add(std::string_view path) {
  const std::string stem(library_stem(path));
  // A number at its end is often filled in, as in f"libtorio_ffmpeg{version}".
  const auto start = stem.substr(0, stem.find_last_not_of("0123456789") + 1);
  const auto add_as = [&](const std::string& spelling) {
    m_stems.emplace(*m_spellings.insert(spelling).first, stem);
  };
  const auto [first, last] = m_stems.equal_range(stem);
  if (std::none_of(first, last, [&](const auto& entry) { return entry.second == stem; })) {
    add_as(stem);
    if (start != stem && !start.empty()) {
      add_as(start + "{");
      add_as(start + "%");
    }
  }
}

void LibraryNames::find_in(std::string_view text, Reach reach, Reaches& exact,
                           Reaches& loose) const {
  const auto note = [&](std::string_view word, Reaches& found, Reach how) {
    const auto [first, last] = m_stems.equal_range(word);
    std::for_each(first, last, [&](const auto& entry) { raise_reach(found, entry.second, how); });
  };
  if (text.size() < 100 && !contains(text, " ")) {
    note("lib" + std::string(text), loose, reach);
  }
  if (text.ends_with("*.so") || text.ends_with("*.so*") || text.ends_with("*.dll")) {
    for (const auto& [written, stem] : m_stems) {
      raise_reach(loose, stem, std::min(reach, Reach::later));
    }
  }
  // With a space it is a message, unless that lies in a field of an f-string.
  if (contains(text.substr(0, text.find('{')), " ")) {
    return;
  }
  for (size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && is_in_file_name(text[end])) {
      ++end;
    }
    const auto word = text.substr(start, end - start);
    note(word, exact, reach);
    if (text.substr(end).starts_with(".so.") &&
        text.find_first_not_of(".0123456789", end + 3) == std::string_view::npos &&
        is_digit(text.back()) && m_stems.contains(word) && text.size() - end < 20) {
      raise_reach(exact, text.substr(start), reach);
    }
    if (end < text.size() && (text[end] == '{' || text[end] == '%')) {
      note(text.substr(start, end + 1 - start), exact, std::min(reach, Reach::later));
    }
  }
}

}  // namespace whlfit
