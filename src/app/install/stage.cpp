#include "whlfit/app/install/stage.hpp"

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/wheel/member.hpp"
#include "whlfit/gather/wheel/zip_directory.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/tree.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/version.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>

namespace whlfit {
namespace {

/// Where headers go in a prefix.
std::string headers_in(const Destination& destination) {
  return "include/site/" + std::string(base_name(dir_name(destination.site_in_prefix)));
}

/// A member's path from the prefix.
std::string place_of(const std::string& member, const std::string& name,
                     const Destination& destination) {
  const auto [top, inside] = cut(member, "/");
  const auto [kind, rest] = cut(inside, "/");
  if (!top.ends_with(".data") || kind == "purelib" || kind == "platlib") {
    return join_path(destination.site_in_prefix, installed_path(member));
  }
  if (kind == "headers") {
    return fmt::format("{}/{}/{}", headers_in(destination), name, rest);
  }
  return join_path(kind == "scripts" ? "bin" : "", rest);
}

void write_member(ByteSource& archive, const ZipEntry& entry, const std::string& path) {
  // A package may start a program of its own as it is imported.
  const auto create = [&] {
    return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700));
  };
  auto file = create();
  if (file.get() < 0 && errno == ENOENT && make_folders(dir_name(path))) {
    file = create();
  }
  // Another wheel has this file too, and may be writing it now.
  if (file.get() < 0 && errno == EEXIST) {
    return;
  }
  MemberSource member(archive, entry);
  bool is_written = file.get() >= 0;
  for (uint64_t offset = 0; is_written && offset < member.size();) {
    stop_if_interrupted();
    const auto piece = member.chunk(offset, member.size() - offset);
    is_written = write_all(file.get(), piece);
    offset += piece.size();
  }
  if (!is_written) {
    throw Error(Error::Kind::system,
                fmt::format("cannot unpack {}: {}", path, std::strerror(errno)),
                "Name a folder with more room with --cache-dir.");
  }
  member.verify();
}

void link_into(const std::string& staged, const std::string& real,
               const std::set<std::string>& removed) {
  for (const auto& name : list_folder(real)) {
    const auto from = join_path(real, name);
    const auto to = join_path(staged, name);
    if (removed.contains(from) || name.starts_with('.') || name == "__pycache__") {
      continue;
    }
    const auto inside = removed.lower_bound(from + "/");
    if (is_folder(to) || (inside != removed.end() && is_under(*inside, from))) {
      link_into(to, from, removed);
    } else if (!status_at(to) &&
               (!make_folders(staged) || symlink(from.c_str(), to.c_str()) != 0)) {
      fail_errno(Error::Kind::system, "cannot write " + to);
    }
  }
}

}  // namespace

Stage::Stage(const Cache& cache, const Destination& destination, const std::string& use)
    : m_destination(destination),
      m_root(real_path(cache.workspace(use + " " + destination.site)) + "/stage"),
      m_lock(m_root + ".lock", [] {}) {
  remove_tree(m_root);
  // It will hold the addresses of indexes, with their passwords.
  if (mkdir(m_root.c_str(), 0700) != 0) {
    fail_errno(Error::Kind::system, "cannot create " + m_root);
  }
}

Stage::~Stage() {
  remove_tree(m_root);
}

void Stage::clear() {
  remove_tree(m_prefix);
  // Libraries are remembered by their paths.
  m_prefix = folder(std::to_string(++m_prefixes));
  if (!make_folders(site()) || symlink("lib", (m_prefix + "/lib64").c_str()) != 0) {
    fail_errno(Error::Kind::system, "cannot create " + site());
  }
}

std::string Stage::folder(const std::string& name) const {
  auto path = join_path(m_root, name);
  if (!make_folders(path)) {
    fail_errno(Error::Kind::system, "cannot create " + path);
  }
  return path;
}

void Stage::unpack(const std::string& wheel, const std::string& name,
                   const std::stop_token& stop) const {
  FileSource archive(wheel);
  std::string record_path;
  std::string record;
  for (const auto& entry : read_zip_directory(archive).files) {
    const auto path = normal_path(join_path(m_prefix, place_of(entry.name, name, m_destination)));
    if (!is_under(path, m_prefix)) {
      fail_corrupt(fmt::format("{} would be written outside the environment", entry.name));
    }
    if (stop.stop_requested()) {
      return;
    }
    write_member(archive, entry, path);
    record += fmt::format("\"{}\",crc32={},{}\n", path, entry.crc, entry.size);
    if (cut(entry.name, "/").second == "RECORD" && dir_name(entry.name).ends_with(".dist-info")) {
      record_path = path;
    }
  }
  if (record_path.empty()) {
    fail_corrupt("it has no RECORD");
  }
  write_file(record_path, record);
}

std::string Stage::destination_of(const std::string& staged) const {
  const auto path = std::string_view(staged).substr(m_prefix.size() + 1);
  const auto moved = [&](const std::string& from, const std::string& to) {
    return to + std::string(path.substr(from.size()));
  };
  if (is_under(path, m_destination.site_in_prefix)) {
    return moved(m_destination.site_in_prefix, m_destination.site);
  }
  if (is_under(path, "bin")) {
    return moved("bin", m_destination.scripts);
  }
  if (const auto headers = headers_in(m_destination); is_under(path, headers)) {
    return moved(headers, m_destination.headers);
  }
  return join_path(m_destination.data, path);
}

void Stage::link_the_rest(const std::set<std::string>& removed) const {
  link_into(site(), m_destination.site, removed);
}

std::string write_stand_in(const Distribution& package, const std::string& site) {
  static const Regex extra(R"(extra\s*==\s*['"](?<name>[^'"]+))");
  const auto version = Version::parse(package.version).value_or(Version::of({0})).str();
  auto metadata =
      fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n", package.name, version);
  for (const auto& line : package.requires_dist) {
    metadata += "Requires-Dist: " + line + "\n";
    for (const auto& match : extra.search_all(line)) {
      metadata += "Provides-Extra: " + match["name"] + "\n";
    }
  }
  const auto name = fmt::format("{}-{}.dist-info", replace_all(package.name, "-", "_"), version);
  auto folder = join_path(site, name);
  make_folders(folder);
  write_file(folder + "/METADATA", metadata);
  write_file(folder + "/RECORD", fmt::format("{0}/METADATA,,\n{0}/RECORD,,\n", name));
  return folder;
}

}  // namespace whlfit
