// Reports as the JSON of docs/schema.json. Keys may be added, and never changed or removed.

#pragma once

#include "whlfit/model/report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

// Each gives one whole document. `command` is the name of the command that was run.

std::string to_json(const CheckReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const ProjectReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const LockReport& report, std::string_view command, const Knowledge& rules,
                    const std::optional<std::string>& text = {});
std::string to_json(const DoctorReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const ResolveReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const InstallReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const InspectReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const ProbeReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const ExplainReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const EnvReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const IndexReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const CacheReport& report, std::string_view command, const Knowledge& rules);
std::string to_json(const FailureReport& report, std::string_view command, const Knowledge& rules);

}  // namespace whlfit
