#include "whlfit/base/regex.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/gather/index/label.hpp"
#include "whlfit/gather/target/gpus.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <map>
#include <ranges>
#include <set>
#include <string>

namespace whlfit {

namespace {

std::string label_of(const std::string& folder, const std::string& local_version) {
  const auto name = "x-1" + local_version + "-cp312-cp312-linux_x86_64.whl";
  const auto label = make_candidate({folder + name}, WheelName::parse(name).value()).label;
  return fmt::format("{}{}{} {}", label.torch ? label.torch->str() : "",
                     label.torch_or_later ? "+" : "", label.ngc,
                     label.cuda ? label.cuda->str() : label.accelerator);
}

}  // namespace

TEST_CASE("each publisher's names are read in its own grammar") {
  CHECK(label_of("https://a/", "+cu13torch2.10cxx11abiTRUE") == "2.10 13");
  CHECK(label_of("https://a/", "+cu13torch25.09cxx11abiTRUE") == "25.09 13");
  CHECK(label_of("https://a/", "+cu.12.8.torch.2.11") == "2.11 12.8");
  CHECK(label_of("https://a/", "+cu126torch2.7gite2743ab") == "2.7 12.6");
  CHECK(label_of("https://a/", "+cu130torch2.10.0andhigher.post6") == "2.10.0+ 13.0");
  CHECK(label_of("https://a/", "+18f6958pt2.8.0cpu") == "2.8.0 cpu");
  CHECK(label_of("https://a/", "+pt113cu117") == "1.13 11.7");
  CHECK(label_of("https://github.com/SHI-Labs/NATTEN/", "+torch210cu121") == "2.1.0 12.1");
  CHECK(label_of("https://github.com/SHI-Labs/NATTEN/", "+torch2100cu130") == "2.10.0 13.0");
  CHECK(label_of("https://github.com/nvidia-cosmos/x/", "+cu130.torch210.gb300") == "2.10 13.0");
  CHECK(label_of("https://download.openmmlab.com/mmcv/dist/cu121/torch2.4.0/", "") == "2.4.0 12.1");
  CHECK(label_of("https://download.pytorch.org/whl/rocm6.3/", "") == " rocm");
}

TEST_CASE("GPUs are known by their usual names") {
  for (const auto& [name, capability] : std::map<std::string, int>{{"sm_90a", 90},
                                                                   {"12.0", 120},
                                                                   {"NVIDIA A100-SXM4-80GB", 80},
                                                                   {"a10g", 86},
                                                                   {"RTX 5000 Ada", 89},
                                                                   {"5090", 120},
                                                                   {"rtx3090ti", 86},
                                                                   {"Quadro RTX 5000", 75},
                                                                   {"RTX A6000", 86}}) {
    CHECK_MESSAGE(parse_gpu(name).capability == capability, name);
  }
}

TEST_CASE(
    "the history has PyPI's build of every release that the rules know, and agrees with them") {
  for (const auto& release : torch_rules().releases | std::views::drop(1)) {
    CHECK(TorchHistory::get().pypi_build(release.minor) != nullptr);
  }
  for (const auto& build : TorchHistory::get().builds()) {
    if (build.origin != "pypi") {
      continue;
    }
    CAPTURE(build.version.str());
    REQUIRE(torch_rules().release(build.version) != nullptr);
    CHECK(has(torch_rules().release(build.version)->cuda, build.cuda));
    CHECK(torch_rules().traits(build.version, build.cuda, "x86_64").cxx11_abi == build.cxx11_abi);
  }
}

TEST_CASE("symbols are dated and told apart") {
  const auto& history = TorchHistory::get();
  CHECK(describe_releases(releases_of(history.builds_with({"_ZN3c104cuda9SetDeviceEa"}))) ==
        "2.3 to 2.7");
  CHECK(history.builds_with({"_ZN3c104cuda9SetDeviceEz"}).empty());
  CHECK(history.builds_with({""}).empty());
  CHECK(is_torch_symbol("_ZNK2at10TensorBase4nameB5cxx11Ev"));
  CHECK_FALSE(is_torch_symbol("_ZN10torchaudio3fooERKN2at6TensorE"));
  CHECK(cxx11_abi_of("_ZN3c105ErrorC2ENS_14SourceLocationESs") == false);
  CHECK_FALSE(cxx11_abi_of("_ZN3c104isSsEv").has_value());
}

TEST_CASE("every signature compiles, and they cover each code that can show in a log") {
  std::set<Code> covered{Code::torch_abi, Code::glibc_too_old, Code::libstdcxx_too_old,
                         Code::wheel_mislabelled, Code::third_party};
  for (const auto& signature : Catalogue::get().signatures()) {
    CHECK_NOTHROW(Regex(signature.pattern + "|" + signature.context));
    covered.insert(signature.finding.code);
  }
  Strings others;
  for (auto code = Code::wheel_corrupt; code < Code::third_party;
       code = static_cast<Code>(static_cast<int>(code) + 1)) {
    if (!covered.contains(code)) {
      others.emplace_back(name_of(code));
    }
  }
  CHECK(join(others, " ") == "version-conflict no-gpu install-failed yanked unverified");
}

}  // namespace whlfit
