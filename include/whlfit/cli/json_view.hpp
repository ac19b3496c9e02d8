// Reports as the JSON that docs/schema.json describes.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/model/report.hpp"

#include <vector>

namespace whlfit {

Json to_json(const Findings& findings);
Json to_json(Verdict verdict);

void add_keys(Json& document, const CheckReport& report);
void add_keys(Json& document, const ResolveReport& report);
void add_keys(Json& document, const ProbeReport& report);
void add_keys(Json& document, const ExplainReport& report);
void add_keys(Json& document, const std::vector<InspectedWheel>& wheels);

}  // namespace whlfit
