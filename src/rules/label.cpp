#include "whlfit/rules/label.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/packages.hpp"

#include <algorithm>
#include <cstddef>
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
    // pytorch3d names no version.
    if (rest.empty() || !is_digit(rest[0]) || rest.starts_with("3d")) {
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
std::optional<Version> dotless_torch(std::string_view digits, Publisher::Dotless grammar) {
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
  return grammar == Publisher::Dotless::patch || *as_minor >= 20 || *as_minor < 10 ? with_patch
                                                                                   : minor_only;
}

void read_torch(std::string_view text, Publisher::Dotless grammar, Label& label) {
  auto [number, rest] = number_after(text, "torch");
  if (number.empty()) {
    std::tie(number, rest) = number_after(text, "pyt");
  }
  if (number.empty()) {
    std::tie(number, rest) = number_after(text, "pt");
    grammar = Publisher::Dotless::minor;
  }
  if (number.empty()) {
    return;
  }
  label.torch = contains(number, ".") ? Version::parse(number) : dotless_torch(number, grammar);
  label.torch_or_later = rest.starts_with("andhigher");
  label.is_for_nightly = rest.starts_with(".dev");
  if (label.torch && (*label.torch)[0] >= 20) {
    label.ngc = number;
    label.torch.reset();
  } else if (label.torch) {
    label.torch->release.resize(std::min<size_t>(label.torch->release.size(), 3));
  }
}

/// 72 is 7.2, and 723 is 7.2.3. Where the major has two digits, the rest is its minor.
std::optional<Version> rocm_in(std::string_view number) {
  if (contains(number, ".") || number.size() < 2) {
    return Version::parse(number);
  }
  const size_t major = number.starts_with('1') ? 2 : 1;
  return Version::parse(std::string(number.substr(0, major)) + "." +
                        (number.size() > major ? number[major] : '0'));
}

void read_accelerator(std::string_view text, Label& label) {
  auto number = number_after(text, "cu").first;
  if (number.empty()) {
    number = number_after(text, "cuda").first;
  }
  if (const auto digits = to_number(cut(number, ".").first);
      digits && (*digits > 20 || !contains(number, "."))) {
    label.cuda = cuda_from_digits(*digits);
  } else if (const auto dotted = Version::parse(number)) {
    label.cuda = dotted->minor();
  }
  if (label.cuda) {
    label.accelerator = Accelerator::cuda;
  }
  for (const auto kind : {Accelerator::cpu, Accelerator::rocm, Accelerator::xpu}) {
    if (label.accelerator == Accelerator::unknown && contains(text, name_of(kind))) {
      label.accelerator = kind;
    }
  }
  if (label.accelerator == Accelerator::rocm) {
    label.rocm = rocm_in(number_after(text, "rocm").first);
  }
}

/// The ABI of the torch that a publisher without an ABI label will have built against.
std::optional<StringAbi> abi_of_torch_used(const Label& label, const WheelName& file,
                                           const Knowledge& rules) {
  if (!label.torch || file.platform.starts_with("win")) {
    return std::nullopt;
  }
  auto built_on = *label.torch;
  built_on.local = label.rocm ? "rocm" + label.rocm->str() : "";
  return rules.torch
      .traits(built_on, label.cuda, {file.platform.ends_with("aarch64") ? "aarch64" : "x86_64"})
      .abi;
}

bool applies(const Publisher::Build& row, const Candidate& candidate, const Version& version) {
  const auto allows = [](const Specifier& specifier, const std::optional<Version>& value) {
    return specifier.empty() || (value && specifier.allows(*value));
  };
  const auto& label = candidate.facts.label;
  return (row.package.empty() || row.package == candidate.file().name) &&
         (row.torch.empty() || (label.torch && row.torch.allows(label.torch->minor()))) &&
         row.versions.allows(version) && allows(row.cuda, label.cuda) &&
         (row.release.empty() ||
          allows(row.release, Version::parse(candidate.publication.release))) &&
         (row.platform.empty() || glob_match(row.platform, candidate.file().platform));
}

/// A later row overrides an earlier one.
void add_publishers_builds(Candidate& candidate, const Publisher& publisher,
                           const Version& version) {
  auto& known = candidate.facts.known;
  const GpuCode* gpu_code = nullptr;
  for (const auto& row : publisher.builds) {
    if (!applies(row, candidate, version)) {
      continue;
    }
    if (row.facts.glibc_needed) {
      known.glibc_needed = row.facts.glibc_needed;
    }
    if (row.facts.glibc_enough) {
      known.glibc_enough = row.facts.glibc_enough;
    }
    // A publisher's ROCm builds have none of its CUDA builds' GPUs.
    const bool is_rocm = candidate.facts.label.accelerator == Accelerator::rocm;
    if (row.facts.gpu_code && row.facts.gpu_code->amd.is_absent() != is_rocm) {
      gpu_code = &*row.facts.gpu_code;
    }
    if (row.facts.abi) {
      known.abi = row.facts.abi;
    }
    known.nightly = known.nightly || row.facts.nightly;
    if (!row.facts.lacks.empty()) {
      known.lacks = row.facts.lacks;
    }
  }
  if (gpu_code != nullptr && !(gpu_code->groups.empty() && gpu_code->amd.is_absent())) {
    known.gpu_code = *gpu_code;
  }
}

Publication publication_of(const ListedFile& listed, const WheelName& file,
                           const Publisher* publisher) {
  using By = Publication::By;
  const auto& url = listed.url;
  const std::string release(cut(cut(url, "/releases/download/").second, "/").first);
  if (publisher != nullptr) {
    return {publisher->is_official_for(file.name) ? By::own_project : By::third_party,
            publisher->name, release};
  }
  if (listed.from_default_index) {
    return {By::own_project, "", release};
  }
  if (!is_http(url)) {
    return {By::local_file, "", release};
  }
  // On these hosts the account is the publisher.
  const auto host = host_of(url);
  const auto parts = split(url, '/');
  const bool by_account = (host == "github.com" || host == "huggingface.co") && parts.size() > 4;
  return {By::third_party, by_account ? std::string(parts[3]) : host, release};
}

Label label_of(const WheelName& file, std::string_view url, const Publisher* publisher,
               const Knowledge& rules) {
  Label label;
  const auto text = lower(file.label);
  const auto* author = publisher != nullptr ? publisher : rules.own_publisher_of(file.name);
  const auto grammar = author != nullptr ? author->dotless_torch : Publisher::Dotless::minor;
  read_torch(text, grammar, label);
  read_accelerator(text, label);
  if (const auto abi = cut(text, "cxx11abi").second;
      !abi.empty() && !file.platform.starts_with("win")) {
    label.abi = abi_from_flag(abi.starts_with("true") || abi.starts_with('1'));
  }
  if (publisher != nullptr && publisher->label_in_path) {
    const auto after_host = cut(cut(url, "://").second, "/").second;
    const auto folders = lower(percent_decode(after_host.substr(0, after_host.rfind('/'))));
    if (!label.torch) {
      read_torch(folders, grammar, label);
    }
    if (label.accelerator == Accelerator::unknown) {
      read_accelerator(folders, label);
    }
  }
  return label;
}

}  // namespace

Label read_label(const WheelName& file, std::string_view url, const Knowledge& rules) {
  return label_of(file, url, rules.publisher_of(url), rules);
}

Candidate make_candidate(ListedFile listed, WheelName file, const Knowledge& rules) {
  const auto* publisher = rules.publisher_of(listed.url);
  const auto version = file.version.without_local();
  Candidate candidate{.publication = publication_of(listed, file, publisher)};
  auto& facts = candidate.facts;
  facts.location = listed.url;
  facts.label = label_of(file, listed.url, publisher, rules);
  facts.known.nightly = facts.label.is_for_nightly;
  facts.listed_python = listed.requires_python;
  facts.file = std::move(file);
  candidate.listed = std::move(listed);

  // What is known of a release's own builds does not carry over to those made in NVIDIA's
  // containers.
  if (!facts.label.ngc.empty()) {
    return candidate;
  }
  // A third party's rebuild names the torch that it was really built for.
  const auto& pins = rules.package(candidate.file().name).torch_for;
  if (const auto pin = pins.find(version);
      pin != pins.end() && candidate.publication.is_official() && !facts.label.torch) {
    facts.known.torch = pin->second;
  }
  if (publisher != nullptr) {
    if (publisher->abi_follows_torch && !facts.label.abi) {
      facts.known.abi = abi_of_torch_used(facts.label, candidate.file(), rules);
    }
    add_publishers_builds(candidate, *publisher, version);
  }
  return candidate;
}

}  // namespace whlfit
