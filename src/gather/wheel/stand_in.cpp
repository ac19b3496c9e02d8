#include "whlfit/gather/wheel/stand_in.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/pep/requirement.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>

namespace whlfit {

namespace {

std::string metadata_text(const Metadata& metadata) {
  static const Regex extra(R"(extra\s*==\s*['"](?<name>[\w.-]+))");
  auto text = fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n", metadata.name,
                          metadata.version);
  std::set<std::string> extras;
  for (const auto& line : metadata.requires_dist) {
    try {
      const auto need = Requirement::parse(line);
      text += fmt::format("Requires-Dist: {}{}\n", need.str(),
                          need.marker.empty() ? "" : " ; " + need.marker);
      std::ranges::for_each(extra.search_all(need.marker),
                            [&](const Match& one) { extras.insert(one["name"]); });
    } catch (const Error&) {
      continue;
    }
  }
  for (const auto& name : extras) {
    text += fmt::format("Provides-Extra: {}\n", name);
  }
  return text;
}

}  // namespace

std::string write_stand_in_wheel(const Metadata& metadata, const std::string& folder) {
  const auto stem = replace_all(metadata.name, "-", "_") + "-" + metadata.version;
  auto path = join_path(folder, stem + "-py3-none-any.whl");
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  archive_write_set_format_zip(writer.get());
  bool is_written =
      make_folders(folder) && archive_write_open_filename(writer.get(), path.c_str()) == ARCHIVE_OK;
  for (const auto& [name, text] :
       {std::pair<std::string, std::string>{"METADATA", metadata_text(metadata)},
        {"WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"},
        {"RECORD", ""}}) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), fmt::format("{}.dist-info/{}", stem, name).c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(text.size()));
    is_written = is_written && archive_write_header(writer.get(), entry.get()) == ARCHIVE_OK &&
                 archive_write_data(writer.get(), text.data(), text.size()) >= 0;
  }
  if (!is_written || archive_write_close(writer.get()) != ARCHIVE_OK) {
    fail_errno(Error::Kind::system, "cannot write " + path);
  }
  return path;
}

}  // namespace whlfit
