#include "whlfit/gather/index/label.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/rules/platform.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

namespace whlfit {

namespace {

/// The digits and dots after the first `word` that has any, and the text after them.
std::pair<std::string_view, std::string_view> number_after(std::string_view text,
                                                           std::string_view word) {
  for (size_t at = 0; (at = text.find(word, at)) != std::string_view::npos; ++at) {
    auto rest = text.substr(at + word.size());
    if (rest.starts_with('.') || rest.starts_with('-')) {
      rest.remove_prefix(1);
    }
    if (rest.empty() || !is_digit(rest[0])) {
      continue;
    }
    auto number = rest.substr(0, rest.find_first_not_of("0123456789."));
    if (number.ends_with('.')) {
      number.remove_suffix(1);
    }
    return {number, rest.substr(number.size())};
  }
  return {};
}

/// 24 is 2.4 and 2100 is 2.10.0, but 210 is 2.10 for one publisher and 2.1.0 for another.
std::optional<Version> dotless_torch(std::string_view digits, std::string_view grammar) {
  const auto major = to_number(digits.substr(0, 1));
  const auto as_minor = to_number(digits.substr(1));
  if (!major || !as_minor || digits.size() > 4) {
    return std::nullopt;
  }
  const auto minor_only = Version::of({*major, *as_minor});
  const auto with_patch = Version::of({*major, *as_minor / 10, *as_minor % 10});
  if (digits.size() != 3) {
    return digits.size() == 2 ? minor_only : with_patch;
  }
  return grammar == "patch" || *as_minor >= 20 || *as_minor < 10 ? with_patch : minor_only;
}

void read_torch(std::string_view text, std::string_view grammar, Label& label) {
  auto [number, rest] = number_after(text, "torch");
  if (number.empty()) {
    std::tie(number, rest) = number_after(text, "pt");
    grammar = "minor";
  }
  if (number.empty()) {
    return;
  }
  label.torch = contains(number, ".") ? Version::parse(number) : dotless_torch(number, grammar);
  label.torch_or_later = rest.starts_with("andhigher");
  if (label.torch && (*label.torch)[0] >= 20) {
    label.ngc = number;
    label.torch.reset();
  } else if (label.torch) {
    label.torch->release.resize(std::min<size_t>(label.torch->release.size(), 3));
  }
}

void read_accelerator(std::string_view text, Label& label) {
  auto number = number_after(text, "cu").first;
  if (number.empty()) {
    number = number_after(text, "cuda").first;
  }
  if (const auto digits = to_number(cut(number, ".").first);
      digits && (*digits > 20 || !contains(number, "."))) {
    label.cuda = *digits <= 20 ? Version::of({*digits}) : Version::of({*digits / 10, *digits % 10});
  } else if (const auto dotted = Version::parse(number)) {
    label.cuda = dotted->minor();
  }
  if (label.cuda) {
    label.accelerator = "cuda";
  }
  for (const char* kind : {"cpu", "rocm", "xpu"}) {
    if (label.accelerator.empty() && contains(text, kind)) {
      label.accelerator = kind;
    }
  }
}

/// The build of torch that a publisher without an ABI label will have installed.
std::optional<bool> abi_of_torch_used(const Label& label, const WheelName& file) {
  if (!label.torch) {
    return std::nullopt;
  }
  return torch_rules()
      .traits(*label.torch, label.cuda, file.platform.ends_with("aarch64") ? "aarch64" : "x86_64")
      .cxx11_abi;
}

bool applies(const Publisher::Build& row, const Candidate& candidate, const Version& version) {
  const auto allows = [](const Specifier& specifier, const std::optional<Version>& value) {
    return specifier.empty() || (value && specifier.allows(*value));
  };
  return (row.package.empty() || row.package == candidate.file.name) &&
         (row.torch.empty() ||
          (candidate.label.torch && row.torch.allows(candidate.label.torch->minor()))) &&
         row.versions.allows(version) && allows(row.cuda, candidate.label.cuda) &&
         (row.release.empty() || allows(row.release, Version::parse(candidate.release))) &&
         (row.platform.empty() || glob_match(row.platform, candidate.file.platform));
}

std::string publisher_from_url(const std::string& url) {
  if (!is_http(url)) {
    return "a local file";
  }
  const auto host = host_of(url);
  const auto parts = split(url, '/');
  return (host == "github.com" || host == "huggingface.co") && parts.size() > 4
             ? std::string(parts[3])
             : host;
}

}  // namespace

Label read_label(const WheelName& file, std::string_view url, const Publisher* publisher) {
  Label label;
  const auto text = lower(file.label);
  const auto* author =
      publisher != nullptr ? publisher : Catalogue::get().own_publisher_of(file.name);
  const std::string grammar = author != nullptr ? author->dotless_torch : "";
  read_torch(text, grammar, label);
  read_accelerator(text, label);
  if (const auto abi = cut(text, "cxx11abi").second;
      !abi.empty() && !file.platform.starts_with("win")) {
    label.cxx11_abi = abi.starts_with("true") || abi.starts_with('1');
  }
  if (publisher != nullptr && publisher->label_in_path) {
    const auto folders =
        lower(percent_decode(url.substr(0, url.rfind('/')).substr(origin_of(url).size())));
    if (!label.torch) {
      read_torch(folders, grammar, label);
    }
    if (label.accelerator.empty()) {
      read_accelerator(folders, label);
    }
  }
  return label;
}

Candidate make_candidate(Listed listed, WheelName file) {
  Candidate candidate{std::move(listed), std::move(file)};
  const auto& url = candidate.listed.url;
  const auto* publisher = Catalogue::get().publisher_of(url);
  candidate.label = read_label(candidate.file, url, publisher);
  candidate.release = cut(cut(url, "/releases/download/").second, "/").first;
  candidate.publisher = publisher != nullptr                  ? publisher->name
                        : candidate.listed.from_default_index ? "its own project"
                                                              : publisher_from_url(url);
  candidate.official = publisher != nullptr ? has(publisher->official_for, candidate.file.name)
                                            : candidate.listed.from_default_index;
  auto& known = candidate.known;
  const auto version = candidate.file.version.without_local();
  // A third party's rebuild names the torch that it was really built for.
  const auto& pins = Catalogue::get().package(candidate.file.name).torch_for;
  if (const auto pin = pins.find(version);
      pin != pins.end() && candidate.official && !candidate.label.torch) {
    known.torch = pin->second;
  }
  if (publisher == nullptr) {
    return candidate;
  }
  if (publisher->abi_follows_torch && !candidate.label.cxx11_abi) {
    known.cxx11_abi = abi_of_torch_used(candidate.label, candidate.file);
  }
  const GpuCode* gpu_code = nullptr;
  for (const auto& row : publisher->builds) {
    if (!applies(row, candidate, version)) {
      continue;
    }
    if (row.facts.glibc_needed) {
      known.glibc_needed = row.facts.glibc_needed;
    }
    if (row.facts.glibc_enough) {
      known.glibc_enough = row.facts.glibc_enough;
    }
    if (row.facts.gpu_code) {
      gpu_code = &*row.facts.gpu_code;
    }
    if (row.facts.cxx11_abi) {
      known.cxx11_abi = row.facts.cxx11_abi;
    }
    known.nightly = known.nightly || row.facts.nightly;
  }
  // What is known of a release's own builds does not carry over to those made in NVIDIA's
  // containers.
  if (!candidate.label.ngc.empty()) {
    known = {};
  } else if (gpu_code != nullptr && !gpu_code->groups.empty()) {
    known.gpu_code = *gpu_code;
  }
  return candidate;
}

}  // namespace whlfit
