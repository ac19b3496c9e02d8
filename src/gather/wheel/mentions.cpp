#include "whlfit/gather/wheel/mentions.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <cstring>
#include <set>
#include <string>
#include <string_view>

namespace whlfit {

MentionSearch::MentionSearch(const std::set<std::string>& libraries) {
  for (const auto& library : libraries) {
    m_found.emplace(library, Mention::none);
  }
}

void MentionSearch::search(std::string_view python_source) {
  const auto holds = [&](std::string_view part) {
    return memmem(python_source.data(), python_source.size(), part.data(), part.size()) != nullptr;
  };
  for (auto& [library, mention] : m_found) {
    if (mention == Mention::exact) {
      continue;
    }
    std::string stem(cut(base_name(library), ".").first);
    // A number at its end is often filled in, as in f"libtorio_ffmpeg{version}".
    if (const auto pattern = stem.substr(0, stem.find_last_not_of("0123456789") + 1) + "{";
        pattern.size() <= stem.size() && holds(pattern)) {
      stem = pattern;
    }
    if (holds(stem.substr(stem.starts_with("lib") ? 3 : 0))) {
      mention = holds(stem) ? Mention::exact : Mention::loose;
    }
  }
}

void MentionSearch::record_in(WheelFacts& facts) const {
  facts.mentions.insert(m_found.begin(), m_found.end());
}

}  // namespace whlfit
