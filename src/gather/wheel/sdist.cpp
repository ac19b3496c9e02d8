#include "whlfit/gather/wheel/sdist.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/python/source_file.hpp"
#include "whlfit/io/download.hpp"
#include "whlfit/io/toml.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/metadata.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

constexpr uint64_t k_largest_archive = 100 * k_mib;
constexpr size_t k_largest_text_in_sources = 4 * k_mib;

BuildKind kind_shown_by(std::string_view path) {
  if (contains(path, "/test") || contains(path, "/doc") || contains(path, "/example")) {
    return BuildKind::python;
  }
  const auto ending = path.substr(std::min(path.rfind('.'), path.size()));
  if (ending == ".cu") {
    return BuildKind::cuda;
  }
  return has(std::array{".c", ".cc", ".cpp", ".cxx", ".pyx", ".rs", ".f", ".f90", ".go"}, ending)
             ? BuildKind::native
             : BuildKind::python;
}

bool builds_with_torch(const std::string& pyproject) {
  try {
    const auto needs = parse_toml(pyproject, "pyproject.toml")["build-system"]["requires"].texts();
    return std::ranges::find(needs, k_torch, project_required_by) != needs.end();
  } catch (const Error&) {
    return false;
  }
}

SourceFacts read_archive(const std::string& path) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_zip_seekable(reader.get());
  SourceFacts facts{BuildKind::python};
  std::map<std::string, std::string> texts;
  bool has_egg = false;
  archive_entry* entry = nullptr;
  int status = archive_read_open_filename(reader.get(), path.c_str(), 64 * k_kib);
  while (status >= ARCHIVE_WARN &&
         (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF &&
         status >= ARCHIVE_WARN) {
    const char* whole = archive_entry_pathname(entry);
    const std::string name(cut(whole == nullptr ? "" : whole, "/").second);
    facts.kind = std::max(facts.kind, kind_shown_by("/" + name));
    const bool is_egg = dir_name(name).ends_with(".egg-info") && std::ranges::count(name, '/') <= 2;
    has_egg = has_egg || is_egg;
    const auto size = static_cast<size_t>(archive_entry_size(entry));
    if (size <= k_largest_text_in_sources &&
        (has(std::array{"PKG-INFO", "setup.py", "pyproject.toml"}, name) ||
         (is_egg && base_name(name) == "requires.txt"))) {
      auto& text = texts[std::string(base_name(name))];
      text.resize(size);
      text.resize(static_cast<size_t>(
          std::max<la_ssize_t>(archive_read_data(reader.get(), text.data(), size), 0)));
    }
  }
  if (status != ARCHIVE_EOF) {
    return {};
  }
  const auto listed = Metadata::parse(texts["PKG-INFO"]).requires_dist;
  // setuptools writes no requires.txt for a package that requires nothing.
  if (!listed.empty() || has_egg ||
      (!texts["PKG-INFO"].empty() && !contains(texts["setup.py"], "requires"))) {
    facts.requires_dist = listed.empty() ? lines_of_egg(texts["requires.txt"]) : listed;
  }
  facts.imports_torch =
      !builds_with_torch(texts["pyproject.toml"]) &&
      std::ranges::any_of(
          skim_source_file(texts["setup.py"], System::gnu_linux).modules, [](const auto& module) {
            return module.second == Reach::surely && cut(module.first, ".").first == k_torch;
          });
  return facts;
}

}  // namespace

SourceFacts read_sdist(Network& network, const ListedFile& file) {
  const auto key = "sources 1 " + file.sha256;
  if (const auto kept = file.sha256.empty() ? std::nullopt : network.cache.get(key)) {
    const auto json = JsonView::parse(kept->content, "the cache");
    return {static_cast<BuildKind>(json["kind"].number()), json["imports_torch"].flag(),
            json["requires"].present() ? std::optional(json["requires"].texts()) : std::nullopt};
  }
  if (file.url.empty() || file.size > k_largest_archive) {
    return {};
  }
  try {
    Download download(network, file.url, file.sha256, {},
                      std::string(base_name(cut(file.url, "?").first)));
    auto facts = read_archive(download.path());
    download.discard();
    if (!file.sha256.empty()) {
      network.cache.put(key, json_text({{"kind", facts.kind},
                                        {"imports_torch", facts.imports_torch},
                                        {"requires", or_null(facts.requires_dist)}}));
    }
    return facts;
  } catch (const Error& error) {
    if (!error.is_from_fetching()) {
      throw;
    }
    return {};
  }
}

Strings lines_of_egg(const std::string& text) {
  Strings lines;
  std::string condition;
  for (const auto raw : split(text, '\n')) {
    const auto line = trim(raw);
    if (line.starts_with('[')) {
      const auto [extra, marker] = cut(line.substr(1, line.size() - 2), ":");
      condition = fmt::format("{}{}{}", marker.empty() ? "" : fmt::format("({})", marker),
                              marker.empty() || extra.empty() ? "" : " and ",
                              extra.empty() ? "" : fmt::format("extra == '{}'", extra));
    } else if (!line.empty()) {
      lines.push_back(std::string(line) + (condition.empty() ? "" : " ; " + condition));
    }
  }
  return lines;
}

}  // namespace whlfit
