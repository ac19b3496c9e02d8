// Each file here has the words for the causes in the file of the same name in model/causes/.

#pragma once

#include "whlfit/model/action.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/render/words.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace whlfit {

/// What the words for one finding are made from. A family adds an operator() for each of its
/// causes.
struct Wording {
  const Finding& finding;
  const Environment& target;
  const Knowledge& rules;

  Certainty certainty() const { return finding.problem.certainty(); }

  std::string rocm_on_windows() const {
    return "PyTorch's index has no ROCm build for Windows. Take AMD's own, which serves some "
           "cards: " +
           rules.rocm.windows_guide;
  }

  /// Whether the finding has an action of this type, which makes vaguer advice needless.
  template <typename T>
  bool offers() const {
    return std::ranges::any_of(
        finding.fixes, [](const Action& action) { return std::holds_alternative<T>(action); });
  }
};

/// Nothing where the cause is of another family. It does not compile while a cause lacks words.
template <typename Family, typename... Causes>
std::optional<Words> words_among(CauseList<Causes...> /*list*/, const Family& family) {
  std::optional<Words> words;
  const auto take = [&](const auto* cause) {
    if (cause != nullptr) {
      words = family(*cause);
    }
  };
  (take(family.finding.problem.template as<Causes>()), ...);
  return words;
}

std::optional<Words> wheel_words(const Wording& wording);
std::optional<Words> loading_words(const Wording& wording);
std::optional<Words> importing_words(const Wording& wording);
std::optional<Words> torch_words(const Wording& wording);
std::optional<Words> gpu_words(const Wording& wording);
std::optional<Words> supply_words(const Wording& wording);
std::optional<Words> install_words(const Wording& wording);
std::optional<Words> project_words(const Wording& wording);
std::optional<Words> image_words(const Wording& wording);
std::optional<Words> windows_words(const Wording& wording);
std::optional<Words> rocm_words(const Wording& wording);

/// A message and one piece of advice.
inline Words advised(std::string message, std::string advice, std::string command = {}) {
  return {std::move(message), {}, {{std::move(advice), std::move(command)}}};
}

constexpr const char* k_pass_full = "Pass --full to download and read all of it.";

}  // namespace whlfit
