#pragma once

#include "whlfit/check/loader.hpp"
#include "whlfit/check/roles.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/model/report.hpp"

#include <memory>
#include <string>
#include <vector>

namespace whlfit {

/// A Python process before and after `import torch`, with some wheels installed.
struct Starts {
  /// `verify_torch` also looks for torch's own versions and symbols.
  Starts(const Environment& target, std::shared_ptr<LibraryStore> store, bool verify_torch);

  Process bare;
  Process with_torch;
  LoadResult torch_result;
};

/// The files of `below`, with these wheels installed in `site`.
std::shared_ptr<LibraryStore> with_wheels(std::shared_ptr<LibraryStore> below,
                                          const std::string& site,
                                          const std::vector<const WheelFacts*>& wheels);

/// How the libraries of one package load.
struct Linking {
  std::vector<LibraryResult> libraries;
  /// All that is missing for the required ones, less what installing or a GPU will bring.
  LoadResult failures;
  std::vector<const Binary*> required;
  Findings notes;
  Wants wants;
};

/// `coming` are the requirements that installing it would bring.
Linking link_wheel(const WheelFacts& facts, const Starts& starts, const Environment& target,
                   const Strings& coming);

}  // namespace whlfit
