#pragma once

#include "whlfit/check/causes.hpp"
#include "whlfit/check/loader.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// What libraries need from torch, less what their siblings supply.
TorchNeeds torch_needs(const std::vector<const Library*>& libraries,
                       const std::vector<const Library*>& siblings);

/// Turns what the loader model found missing into causes, with the evidence for each.
Findings link_findings(const LoadResult& result, const Process& process, const Environment& target,
                       const TorchNeeds& needs);

/// `loaded` wins over the better copy at `better`: says why, and how to change that.
Finding shadowed(const LoadedObject& loaded, const std::string& better, const Environment& target);

}  // namespace whlfit
