#include "whlfit/rules/catalogue.hpp"

#include "whlfit/base/embedded.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/pep/requirement.hpp"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_format = 1;

Catalogue& user_entries() {
  static Catalogue entries;
  return entries;
}

Strings project_names(const JsonView& json) {
  Strings names;
  for (const auto& name : json.texts()) {
    names.push_back(normal_name(name));
  }
  return names;
}

int capability_at(const JsonView& json) {
  if (json.number() > 999) {
    json.fail("must be a compute capability such as 90");
  }
  return static_cast<int>(json.number());
}

Publisher::Build read_build(const JsonView& row) {
  row.allow_only({"package", "versions", "release", "torch", "cuda", "platform", "glibc_needed",
                  "glibc_enough", "gpu_code", "cxx11_abi", "nightly"});
  BuildKnowledge facts{optional_version(row["glibc_needed"]),
                       optional_version(row["glibc_enough"]),
                       {},
                       row["cxx11_abi"].optional_flag(),
                       row["nightly"].flag()};
  if (row["gpu_code"].present()) {
    facts.gpu_code = GpuCode::of(row["gpu_code"].texts());
  }
  return {normal_name(row["package"].text()),
          specifier_at(row["versions"]),
          specifier_at(row["release"]),
          specifier_at(row["torch"]),
          specifier_at(row["cuda"]),
          row["platform"].text(),
          std::move(facts)};
}

Publisher read_publisher(const JsonView& row, bool built_in) {
  row.allow_only({"name", "source", "urls", "official_for", "indexes", "builds", "dotless_torch",
                  "label_in_path", "abi_follows_torch", "forbidden_means_missing"});
  if (!row["name"].present()) {
    row.fail("needs a name");
  }
  Publisher publisher{row["name"].required_text(),
                      row["urls"].texts(),
                      project_names(row["official_for"]),
                      {},
                      {},
                      row["dotless_torch"].text(),
                      row["label_in_path"].flag(),
                      row["abi_follows_torch"].flag(),
                      row["forbidden_means_missing"].flag(),
                      built_in};
  if (!has(Strings{"", "minor", "patch"}, publisher.dotless_torch)) {
    row["dotless_torch"].fail(R"(must be "minor" or "patch")");
  }
  for (const auto& index : row["indexes"].items()) {
    index.allow_only({"url", "packages"});
    publisher.indexes.push_back({index["url"].required_text(), project_names(index["packages"])});
  }
  for (const auto& build : row["builds"].items()) {
    publisher.builds.push_back(read_build(build));
  }
  return publisher;
}

PackageRules read_package(const JsonView& row) {
  row.allow_only({"name", "source", "modules", "optional", "gpu_limits", "needs_cuda",
                  "follows_torch", "source_only", "on_default_index", "build", "alternative",
                  "torch_for"});
  if (!row["name"].present()) {
    row.fail("needs a name");
  }
  const auto build = row["build"];
  build.allow_only({"variables", "architectures", "gigabytes_per_job"});
  PackageRules package{normal_name(row["name"].required_text()),
                       row["modules"].texts(),
                       row["optional"].texts(),
                       {},
                       row["needs_cuda"].flag(),
                       row["follows_torch"].flag(),
                       row["source_only"].flag(),
                       row["on_default_index"].flag(),
                       build["variables"].texts(),
                       build["architectures"].text()};
  if (build["gigabytes_per_job"].number() > 0) {
    package.gigabytes_per_job = build["gigabytes_per_job"].number();
  }
  package.alternative = row["alternative"].text();
  for (const auto& [version, torch] : row["torch_for"].members()) {
    package.torch_for[Version::require(version)] = specifier_at(torch);
  }
  for (const auto& limit : row["gpu_limits"].items()) {
    limit.allow_only({"versions", "lowest", "highest", "reason"});
    package.gpu_limits.push_back({specifier_at(limit["versions"]), capability_at(limit["lowest"]),
                                  capability_at(limit["highest"]),
                                  limit["reason"].required_text()});
  }
  return package;
}

Signature read_signature(const JsonView& row) {
  row.allow_only({"id", "source", "anchors", "pattern", "context", "reason", "code", "message",
                  "fixes", "package", "symptom", "offers_wheel"});
  Signature signature{row["id"].required_text(),
                      row["anchors"].texts(),
                      row["pattern"].required_text(),
                      row["context"].text(),
                      row["reason"].text(),
                      {code_at(row["code"]), Severity::error, row["message"].text()},
                      row["package"].text(),
                      row["symptom"].flag(),
                      row["offers_wheel"].flag()};
  if (signature.anchors.empty() ||
      std::ranges::any_of(signature.anchors,
                          [](const std::string& anchor) { return trim(anchor).size() < 4; })) {
    row.fail("needs anchors: texts of four characters or more, one of which is in every match");
  }
  if (signature.reason.empty() && signature.finding.message.empty()) {
    row.fail("needs a message");
  }
  for (const auto& fix : row["fixes"].items()) {
    fix.allow_only({"description", "command"});
    signature.finding.fixes.push_back({fix["description"].required_text(), fix["command"].text()});
  }
  return signature;
}

/// Where `name` ends if it stands at `at` as a whole word, or 0.
size_t match_gpu_name(std::string_view text, size_t at, std::string_view name) {
  for (const char wanted : name) {
    if (wanted == ' ') {
      at += at < text.size() && contains(" -_", text.substr(at, 1)) ? 1 : 0;
    } else if (at < text.size() &&
               (wanted == '#' ? is_digit(text[at]) : lower(text[at]) == lower(wanted))) {
      ++at;
    } else {
      return 0;
    }
  }
  if (lower(text.substr(at, 2)) == "ti") {
    at += 2;
  }
  return at == text.size() || !is_alnum(text[at]) ? at : 0;
}

}  // namespace

Specifier specifier_at(const JsonView& json) {
  auto specifier = Specifier::parse(json.text());
  if (!specifier) {
    json.fail("must be a version specifier such as \">=2.4,<3\"");
  }
  return std::move(*specifier);
}

Code code_at(const JsonView& json) {
  const auto code = code_named(json.required_text());
  if (!code) {
    json.fail("must be a finding code");
  }
  return *code;
}

void Catalogue::add_user_file(const std::string& path) {
  user_entries().add(JsonView::parse(read_text_file(path, 8 * k_mib), path), false);
  for (const auto& signature : user_entries().m_signatures) {
    for (const auto& pattern : {signature.pattern, signature.context}) {
      const Regex validated(pattern);
    }
  }
}

const Catalogue& Catalogue::get() {
  static const Catalogue catalogue = [] {
    Catalogue all = user_entries();
    for (const std::string name :
         {"rules/publishers.json", "rules/packages.json", "rules/gpus.json"}) {
      all.add(JsonView::parse(embedded(name), name), true);
    }
    return all;
  }();
  return catalogue;
}

void Catalogue::add(const JsonView& file, bool built_in) {
  if (file["format"].number() > k_format) {
    file["format"].fail("is newer than this whlfit reads; upgrade whlfit");
  }
  file.allow_only({"format", "publishers", "packages", "gpus", "signatures"});
  for (const auto& row : file["publishers"].items()) {
    m_publishers.push_back(read_publisher(row, built_in));
  }
  for (const auto& row : file["packages"].items()) {
    m_packages.push_back(read_package(row));
  }
  for (const auto& row : file["signatures"].items()) {
    m_signatures.push_back(read_signature(row));
  }
  for (const auto& row : file["gpus"].items()) {
    row.allow_only({"capability", "names", "source"});
    if (row["capability"].number() < 10) {
      row.fail("needs a capability such as 90");
    }
    for (const auto& name : row["names"].texts()) {
      m_gpus.push_back({name, capability_at(row["capability"])});
    }
  }
}

const Publisher* Catalogue::publisher_of(std::string_view url) const {
  const auto starts = [&](const std::string& prefix) {
    return std::ranges::equal(url.substr(0, prefix.size()), prefix,
                              [](char a, char b) { return lower(a) == lower(b); });
  };
  const auto found = std::ranges::find_if(m_publishers, [&](const Publisher& publisher) {
    return std::ranges::any_of(publisher.urls, starts);
  });
  return found == m_publishers.end() ? nullptr : &*found;
}

const Publisher* Catalogue::own_publisher_of(std::string_view package) const {
  const auto found = std::ranges::find_if(m_publishers, [&](const Publisher& publisher) {
    return has(publisher.official_for, package);
  });
  return found == m_publishers.end() ? nullptr : &*found;
}

const PackageRules& Catalogue::package(std::string_view name) const {
  static const PackageRules defaults;
  const auto found = std::ranges::find_if(m_packages, [&](const PackageRules& entry) {
    return entry.name == name ||
           (entry.name.ends_with('*') && name.starts_with(cut(entry.name, "*").first));
  });
  return found == m_packages.end() ? defaults : *found;
}

std::string Catalogue::package_of_module(std::string_view module) const {
  for (const auto& entry : m_packages) {
    if (has(entry.modules, module) || entry.name == normal_name(module)) {
      return entry.name;
    }
  }
  return {};
}

std::vector<Gpu> Catalogue::gpus_in(std::string_view text) const {
  std::vector<Gpu> found;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!is_alpha(text[at]) || (at > 0 && is_alnum(text[at - 1]))) {
      continue;
    }
    // The longest name wins: an "RTX 5000 Ada" is no RTX 50 series card.
    std::pair<size_t, int> best;
    for (const auto& gpu : m_gpus) {
      best = std::max(best, {match_gpu_name(text, at, gpu.name), gpu.capability});
    }
    if (best.first <= at) {
      continue;
    }
    found.push_back({std::string(text.substr(at, best.first - at)), best.second});
    at = best.first;
    // What follows "Quadro RTX" or "Orin" is a model of the same chip.
    while (at + 1 < text.size() && is_digit(text[at + 1])) {
      ++at;
    }
  }
  return found;
}

Strings Catalogue::gpu_names() const {
  Strings names;
  for (const auto& gpu : m_gpus) {
    names.push_back(gpu.name);
  }
  return names;
}

std::vector<Signature> Catalogue::signatures() const {
  Catalogue all;
  all.m_signatures = m_signatures;
  all.add(JsonView::parse(embedded("rules/signatures.json"), "rules/signatures.json"), true);
  return all.m_signatures;
}

}  // namespace whlfit
