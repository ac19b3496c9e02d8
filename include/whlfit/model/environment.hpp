// The environment that a wheel is judged against, which reports call the target. It is the same
// value whether it was found on this machine, read from a profile or a paste, or described.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/file_system.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/image_facts.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/pep/marker.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/tags.hpp"
#include "whlfit/pep/version.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

constexpr std::string_view k_torch = "torch";
constexpr std::string_view k_numpy = "numpy";
constexpr std::string_view k_triton = "triton";

struct Python {
  enum class Kind : uint8_t { unknown, venv, uv, conda, system };

  Version version;
  std::string implementation = "cpython";
  std::string abi;         ///< "cp312", "cp314t".
  std::string executable;  ///< Empty for one that is only described.
  std::string binary;      ///< The file that really runs.
  std::string on_windows;  ///< How Windows itself names `executable`.
  std::string prefix;
  std::string base_prefix;
  Kind kind = Kind::unknown;
  std::string site;  ///< Where wheels are installed.
  Strings paths;     ///< sys.path.
  bool externally_managed = false;
  std::string uv_project;  ///< The folder of the uv project that owns this environment.
  Strings uv_overrides;    ///< That project's, as they are written.

  Strings built_in;      ///< The modules that have no file. Known only for one that was started.
  std::string launcher;  ///< As it was found: perhaps a script that sets variables and starts it.
  Strings python_path;   ///< The folders that PYTHONPATH puts in front of the site.
  /// The top-level modules in those folders, by their names as a package would have them.
  std::map<std::string, std::string> modules_in_front;

  /// A CPython 3 that is known by its version alone.
  static Python described(const Version& version);
  bool is_described() const { return executable.empty(); }
  /// With three numbers. "3.9" describes any 3.9, and is taken for a late one.
  Version full_version() const;
  /// What to run, to get this Python as its user does.
  const std::string& command() const { return launcher.empty() ? executable : launcher; }
  bool is_virtual() const { return prefix != base_prefix; }
  bool is_free_threaded() const { return abi.ends_with('t'); }
  /// "3.12.4", "3.14t".
  std::string str() const { return version.str() + (is_free_threaded() ? "t" : ""); }
};

enum class Accelerator : uint8_t { unknown, cpu, cuda, rocm, xpu };

/// Which std::string a binary was compiled with.
enum class StringAbi : uint8_t { old, cxx11 };

inline StringAbi other_abi(StringAbi abi) {
  return abi == StringAbi::old ? StringAbi::cxx11 : StringAbi::old;
}

/// What tells one build of torch from another.
struct TorchBuild {
  Version version;  ///< With its local part, such as +cu121.
  Accelerator accelerator = Accelerator::unknown;
  std::optional<Version> cuda;
  std::optional<StringAbi> abi;

  /// The name of torch's own index for it: "cu121", "cpu", "rocm6.3". Empty where unknown.
  std::string channel() const;
  /// The ROCm that its label names.
  std::optional<Version> rocm() const;
  /// Whether it is known to be for something other than CUDA.
  bool lacks_cuda() const {
    return accelerator != Accelerator::unknown && accelerator != Accelerator::cuda;
  }
  bool operator==(const TorchBuild&) const = default;
};

struct Torch : TorchBuild {
  /// A library that torch's own code looks for in NVIDIA's wheels.
  struct Preload {
    std::string stem;  ///< As "libcudnn.so."
    std::string path;  ///< Empty where no wheel has it.
    bool is_only_for_rescue = false;
  };

  std::string folder;
  bool described = false;            ///< The history answers for its files.
  Origin abi_origin = Origin::none;  ///< Set where the ABI was given apart from the rest.
  std::string ngc;                   ///< "25.10" inside that NVIDIA container.
  std::optional<Version> hip;        ///< Of an installed one. It need not be its ROCm's.
  GpuCode gpu_code;
  /// Libraries from NVIDIA's wheels that `import torch` opens by their full paths: always, and
  /// only after its first attempt to load has failed.
  Strings preloads;
  Strings rescue_preloads;
  std::vector<Preload> by_hand;  ///< The list that both come from, where it has a gap.
  Strings libraries_from;  ///< The releases that its libraries match, where its own is not one.
  Strings gone;            ///< Files that `import torch` needs, and that are no longer there.
  std::string hidden;      ///< The site with the environment's own torch, if PYTHONPATH hides that.

  /// Sets the three lists of preloads.
  void set_preloads(std::vector<Preload> in_order);
};

struct Gpu {
  std::string name;    ///< May be empty.
  int capability = 0;  ///< 90 for sm_90.

  bool operator==(const Gpu&) const = default;
};

struct AmdGpu {
  std::string name;    ///< May be empty.
  std::string target;  ///< "gfx942", and where they are known its features: "gfx90a:xnack-".

  bool operator==(const AmdGpu&) const = default;
};

/// CUDA's own number for a driver library that cannot be loaded.
constexpr int k_driver_not_loaded = 303;

struct Driver {
  std::string version;          ///< "580.65.06"; empty where unknown.
  std::optional<Version> cuda;  ///< The newest CUDA that it knows.
  int error = 0;                ///< What cuInit answered, where it failed.

  bool empty() const { return version.empty() && !cuda && error == 0; }
};

/// The Driver API gives CUDA 12.8 as 12080.
Version cuda_from_number(uint64_t number);
/// Wheels' names give CUDA 12.8 as 128, and any CUDA 12 as 12.
Version cuda_from_digits(uint64_t digits);

struct Libc {
  enum class Kind : uint8_t { glibc, musl };

  Version version;
  Kind kind = Kind::glibc;
};

struct Distribution {
  std::string name;  ///< Normalised.
  std::string version;
  Strings requires_dist;
  std::string site;
  std::string info_folder;
  std::string installer;
  bool is_from_index = false;      ///< pip or uv installed it by its name.
  bool is_being_replaced = false;  ///< Another version is asked for, so its own needs do not count.
  FileSystemPtr disk;

  bool operator==(const Distribution&) const = default;
};

/// The default of the tunable glibc.rtld.optional_static_tls, in bytes.
constexpr uint64_t k_usual_optional_tls = 512;

/// What steers the dynamic loader, apart from the files themselves.
struct LoaderSettings {
  Strings library_path;  ///< On Windows, the folders that Python adds as it starts.
  Strings preload;
  bool exec_stack_allowed = false;
  bool torch_global = false;
  /// False where the machine is of another kind than this one, so its other libraries are unknown.
  bool system_known = true;
  std::optional<uint64_t> page_size;
  std::optional<uint64_t> usual_page_size;  ///< That of most machines with the described GPU.
  std::optional<int> isa_level;             ///< 3 for x86-64-v3.
  uint64_t extra_static_tls = 0;            ///< Bytes that a glibc tunable adds.
  std::string system_folder;                ///< Windows' System32. Empty where that is not at hand.
};

/// The indexes that the user named for this run, which advice must keep to.
struct NamedIndexes {
  Strings by_option;
  Strings extra_by_option;
  std::string by_file;
  Strings extra_by_file;
  Strings links_by_file;
  bool has_only_links = false;

  Strings all() const;
};

/// What only a paste tells of its machine.
struct Pasted {
  bool shows_system = true;  ///< Else Linux is only the likeliest.
  bool has_amd_gpu = false;
  bool uses_uv = false;
  std::string python = "python";      ///< How its Python is started.
  std::optional<Version> torch_cuda;  ///< Set where it is stated, and not only usual.
  std::optional<Version> some_cuda;   ///< The driver's, the toolkit's or torch's.
  std::optional<Version> gcc;
};

/// A distribution that --os named.
struct NamedSystem {
  std::string name;
  std::string option;  ///< How --os spells it.
  Version glibcxx;
  Version cxxabi;
};

struct Environment {
  Fact<Python> python;
  Fact<Torch> torch;
  std::vector<Distribution> packages;
  Fact<std::string> arch;  ///< Always present in a gathered environment.
  System system = System::gnu_linux;
  Origin system_origin = Origin::none;  ///< Set where it is not simply Linux.
  Fact<Libc> libc;
  Fact<std::vector<Gpu>> gpus;   ///< NVIDIA's. Absent, never empty.
  std::vector<AmdGpu> amd_gpus;  ///< They have the origin of `gpus`.
  Fact<Driver> driver;
  Fact<std::string> nvcc;  ///< Known only for this machine.
  Strings switches;        ///< The variables that are on, of those that the rules name.
  std::map<std::string, std::string> library_choices;  ///< Set variables that pick a library.
  LoaderSettings loader;
  /// Null where the environment's files are neither at hand nor described, as for a paste.
  std::shared_ptr<LibraryStore> libraries;
  /// An installer will bring the NumPy or other half that a wheel needs, and the wheels are then
  /// judged again.
  bool is_judged_again = false;
  bool moves_torch = false;      ///< `torch` is to take the place of the one among the packages.
  bool overrides_torch = false;  ///< What packages require of torch does not count.
  /// The packages that are to be installed together, each with its extras.
  std::map<std::string, Strings> asked_for;
  std::map<std::string, Specifier, std::less<>>
      asked_versions;                             ///< By those lines and by constraints.
  std::map<std::string, Strings> allowed_hashes;  ///< By --hash.
  bool allows_prereleases = false;
  Strings prefers_wheels_of;  ///< To newer sources. Packages, or ":all:".
  NamedIndexes named_indexes;
  /// whlfit itself chooses the dependencies that the default index has no wheels of.
  bool gets_needs_from_elsewhere = false;
  /// Where it is set, `packages` are only those that the paste names.
  std::optional<Pasted> pasted;
  std::optional<ImageFacts> image;  ///< A profile of an image keeps this, and has no `disk`.
  std::optional<NamedSystem> os;
  FileSystemPtr disk;

  // These make the fact absent where it is given nothing.
  void set_gpus(std::vector<Gpu> found, Origin origin);
  void set_driver(const Driver& found, Origin origin);

  bool prefers_wheels(const std::string& package) const {
    return has(prefers_wheels_of, package) || has(prefers_wheels_of, ":all:");
  }
  const Distribution* package(std::string_view name) const;
  std::optional<Version> version_of(std::string_view name) const;
  /// The folder of PYTHONPATH that the package is imported from. Empty where there is none.
  std::string python_path_of(std::string_view name) const;
  std::optional<TorchBuild> torch_build() const;
  /// Nothing where it is unknown, or the system has musl.
  std::optional<Version> glibc() const;
  bool has_musl() const { return libc && libc->kind == Libc::Kind::musl; }
  std::span<const Gpu> gpu_list() const { return gpus ? *gpus : std::span<const Gpu>(); }
  /// Whether a GPU was seen, and not only described. Only then must the driver's libraries be
  /// there.
  bool has_gpu_at_hand() const { return gpus && gpus.origin() != Origin::option; }
  bool has_amd_gpu() const {
    const bool names_only_nvidias = gpus && gpus.origin() == Origin::option && amd_gpus.empty();
    return ((pasted && pasted->has_amd_gpu) || has_rocm_torch() || has_only_amd_gpus()) &&
           !names_only_nvidias;
  }
  bool has_rocm_torch() const { return torch && torch->accelerator == Accelerator::rocm; }
  bool has_only_amd_gpus() const { return !amd_gpus.empty() && !gpus; }
  bool has_any_gpu() const { return gpus || !amd_gpus.empty(); }
  Platform platform() const { return {*arch, system}; }
  bool is_linux() const { return system == System::gnu_linux; }
  bool is_windows() const { return system == System::windows; }
  /// Whether it has a torch that an install must leave in place.
  bool keeps_torch() const { return torch && !moves_torch; }
  /// Without a GPU, a CUDA torch shows that.
  bool is_meant_for_gpu() const { return gpus || (torch && torch->cuda); }
  /// The newest CUDA that the driver knows.
  std::optional<Version> driver_cuda() const { return driver ? driver->cuda : std::nullopt; }
  /// Whether it is a real environment on this machine, just as it is.
  bool is_at_hand() const;
  /// Whether it is that, an image or a Windows folder, so that its packages' files can be read.
  bool shows_packages() const;
  /// Whether the paths of its Python mean anything on this machine, where they might be run.
  bool has_host_paths() const { return python && !image && is_linux(); }
  /// How a command for the user starts its Python.
  std::string python_command() const;
  /// Where wheels land. A described Python gets a folder that exists nowhere.
  std::string site() const;
  /// Needs `python`.
  TagSet tags() const;
  MarkerEnvironment markers() const;
  /// Those of `lines` that apply here and are about `project`.
  std::vector<Requirement> requirements_on(std::string_view project, const Strings& lines) const;
};

/// The site of a described Python, which exists nowhere.
constexpr std::string_view k_described_site = "/<environment>/lib/python/site-packages";

enum class Installer : uint8_t { pip, uv };

/// The one that looks after this environment's packages.
Installer installer_of(const Environment& target);
/// The start of a command that has `installer` do `action` to the target.
Strings installer_command(Installer installer, const Environment& target,
                          const std::string& action);

// The names under which these stand in JSON and in the rules. Empty for `none` and `unknown`.
std::string_view name_of(Origin origin);
std::string_view name_of(Accelerator accelerator);
std::string_view name_of(Python::Kind kind);
Accelerator accelerator_named(std::string_view name);
Python::Kind python_kind_named(std::string_view name);
/// JSON, the options and wheels' names all give the ABI as "is it the C++11 one".
std::optional<StringAbi> abi_from_flag(std::optional<bool> is_cxx11);
std::optional<bool> flag_of(std::optional<StringAbi> abi);

/// What a package requires here, with these extras.
std::vector<Requirement> requirements_with(const Strings& extras, const Strings& lines,
                                           const Environment& target);

}  // namespace whlfit
