#pragma once

#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/metadata.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

/// What a name, a URL and the rules claim about a build. The binary may say otherwise.
struct Label {
  std::optional<Version> torch;  ///< Two or three numbers, as precise as the name is.
  bool torch_or_later = false;
  std::string ngc;              ///< "25.09" for a build against that NVIDIA container's torch.
  std::string accelerator;      ///< "cuda", "rocm", "xpu", "cpu"; empty where it is not said.
  std::optional<Version> cuda;  ///< One or two numbers.
  std::optional<bool> cxx11_abi;
};

/// One ELF file of a wheel or an installed package.
struct Binary {
  /// How plainly the package's Python code names the file.
  enum class Mention : uint8_t { unsearched, none, loose, exact };

  std::string path;
  LibraryPtr elf;  ///< Null where it could not be read without a large download.
  GpuCode gpu_code;
  bool python_module = false;
  bool numpy1_only = false;
  Mention mention = Mention::unsearched;

  /// Only the head was read. Symbols and versions are exact; the needed libraries, soname and
  /// search path are inferred from leftover strings.
  bool inferred = false;
  bool unexplained_strings = false;

  bool whole() const { return elf && !inferred && gpu_code.complete; }
};

struct WheelFacts {
  std::string location;  ///< As given, less any credentials.
  std::optional<WheelName> file;
  std::string saved_as;  ///< The file's real name, where that is not what installers accept.
  Metadata metadata;
  Strings declared_tags;  ///< From the WHEEL file.
  Label label;
  std::vector<Binary> binaries;
  Strings top_level;  ///< What it lets Python import.

  /// For an installed package: the folder that the binaries' paths start from.
  std::string installed_in;
  /// The libraries of an installed version, which installing this wheel removes.
  Strings replaces;

  bool remote = false;
  /// Whether the rest can be had without a large download.
  bool can_read_on = true;
};

/// Where a member lands, relative to site-packages: NAME.data/platlib/x is x.
std::string installed_path(const std::string& member);

}  // namespace whlfit
