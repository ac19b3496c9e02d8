// The target's Python is started once, to run probes/python_facts.py. Only it knows its sys.path,
// and the variables that a wrapper script sets on the way.

#include "whlfit/gather/target/python.hpp"

#include "whlfit/base/embedded.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/target/find_python.hpp"
#include "whlfit/gather/target/host_files.hpp"
#include "whlfit/gather/target/this_machine.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/io/toml.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/file_system.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"

#include <fmt/format.h>

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

constexpr size_t k_longest_quote = 500;

Python::Kind kind_of(const Python& python, const FileSystem& files) {
  if (const auto config = files.read(python.prefix + "/pyvenv.cfg")) {
    return contains("\n" + *config, "\nuv = ") ? Python::Kind::uv : Python::Kind::venv;
  }
  return files.is_folder(python.prefix + "/conda-meta") ? Python::Kind::conda
                                                        : Python::Kind::system;
}

std::string abi_of(const Python& python, const std::string& flags, const std::string& suffix) {
  if (python.implementation == "cpython") {
    return fmt::format("cp{}{}{}", python.version[0], python.version[1], flags);
  }
  const auto parts = split(cut(suffix, ".").second, '-');  // ".pypy310-pp73-x86_64-linux-gnu.so"
  return parts.size() < 2 ? "none" : fmt::format("{}_{}", parts[0], parts[1]);
}

std::map<std::string, std::string> modules_in(const Strings& folders, const FileSystem& files) {
  std::map<std::string, std::string> modules;
  for (const auto& folder : folders) {
    for (const auto& name : files.list(folder)) {
      if (name.ends_with(".py") || has_module_name(name) ||
          files.is_file(join_path(folder, name + "/__init__.py"))) {
        modules.emplace(normal_name(cut(name, ".").first), folder);
      }
    }
  }
  return modules;
}

/// musl has no call that tells its version, but its loader prints it when run bare.
Version musl_version(const std::string& loader) {
  const auto output = run({loader}, time_limit(5)).err;
  const auto match = Regex(R"(Version (?<number>\d+\.\d+))").search(output);
  return match ? Version::require((*match)["number"]) : Version::of({1, 2});
}

/// `uv add` takes these from pyproject.toml alone, even where a uv.toml gives its other settings.
Strings overrides_in(const std::string& project) {
  Strings lines;
  try {
    const auto file = read_toml(project + "/pyproject.toml");
    for (const auto& item : file["tool"]["uv"]["override-dependencies"].items()) {
      append(lines, item.is_text() ? Strings{item.text()} : Strings());
    }
  } catch (const Error&) {
    return {};  // The environment can be judged all the same, and uv will name the fault.
  }
  return lines;
}

}  // namespace

void complete_from_files(Python& python, const std::string& library, const FileSystem& files) {
  python.kind = kind_of(python, files);
  python.modules_in_front = modules_in(python.python_path, files);
  python.externally_managed =
      !python.is_virtual() && files.is_file(library + "/EXTERNALLY-MANAGED");
}

PythonQuery::PythonQuery(FoundPython found)
    : m_found(std::move(found)),
      m_child(Strings{m_found.executable, "-S", "-B", "-c",
                      std::string(embedded("probes/python_facts.py"))}) {}

void PythonQuery::finish(Environment& target) {
  const auto outcome = m_child.wait(time_limit(20));
  const auto fields =
      split(cut(outcome.out, std::string_view("\0whlfit-facts\0", 14)).second, '\0');
  Python python;
  std::map<std::string, std::string> facts;
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    if (fields[i] == "path") {
      add_unique(python.paths, fields[i + 1]);
    } else if (fields[i] == "python_path") {
      python.python_path.emplace_back(fields[i + 1]);
    } else {
      facts[std::string(fields[i])] = fields[i + 1];
    }
  }
  if (!facts.contains("LD_PRELOAD")) {
    // A wrapper such as pyenv's gives the cause first, and Python's own long reports give it last.
    const auto said = outcome.err.size() <= k_longest_quote ? join(words(outcome.err), " ")
                                                            : outcome.last_error_line();
    throw Error(Error::Kind::unreadable,
                fmt::format("{} did not answer as a Python 3: it {}{}", m_found.executable,
                            outcome.ending(), said.empty() ? "" : ": " + said),
                "Name another with --python, or describe one with --python-version and --torch.");
  }

  python.version = Version::require(facts["version"]);
  python.implementation = facts["implementation"];
  python.abi = abi_of(python, facts["abiflags"], facts["suffix"]);
  python.executable = facts["executable"].empty() ? m_found.executable : facts["executable"];
  python.launcher = m_found.executable;
  python.binary = facts["binary"];
  python.prefix = facts["prefix"];
  python.base_prefix = facts["base_prefix"];

  python.site = facts["site"];
  python.built_in = words(facts["built_in"]);
  complete_from_files(python, facts["stdlib"], host_files());
  if (const auto project = dir_name(python.prefix); base_name(python.prefix) == ".venv" &&
                                                    is_file(project + "/uv.lock") &&
                                                    is_file(project + "/pyproject.toml")) {
    python.uv_project = project;
    python.uv_overrides = overrides_in(project);
  }

  const auto own =
      loader_settings([&](const std::string& name) { return facts[name]; }, host_files());
  target.loader.library_path = own.library_path;
  target.loader.preload = own.preload;

  if (const auto program = target.libraries->open(python.binary)) {
    target.arch = {program->linkage.machine, Origin::this_machine};
    if (contains(program->linkage.interpreter, "ld-musl")) {
      target.libc = {{musl_version(program->linkage.interpreter), Libc::Kind::musl},
                     Origin::this_machine};
    }
  }
  if (const auto glibc = Version::parse(cut(facts["libc"], "glibc ").second)) {
    target.libc = {{*glibc}, Origin::this_machine};
  }
  target.python = {std::move(python), m_found.origin};
}

void require_runnable(const Environment& target) {
  if (target.is_windows()) {
    fail_usage("this would run a Windows Python, which whlfit only reads",
               "Leave out --import and --probe.");
  }
}

}  // namespace whlfit
