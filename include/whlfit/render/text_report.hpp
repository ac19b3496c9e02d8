// Reports as text for people.

#pragma once

#include "whlfit/model/report.hpp"
#include "whlfit/render/page.hpp"
#include "whlfit/render/text/sheet.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// Where text goes. Standard output carries the answer alone.
struct Screen {
  Page& answer;
  Page& remarks;
  Detail detail;
  const Knowledge& rules;
};

void show(const CheckReport& report, const Screen& screen);
void show(const ProjectReport& report, const Screen& screen);
void show(const DoctorReport& report, const Screen& screen);
void show(const InspectReport& report, const Screen& screen);
void show(const ProbeReport& report, const Screen& screen);
void show(const ExplainReport& report, const Screen& screen);
void show(const EnvReport& report, const Screen& screen);
void show(const CacheReport& report, const Screen& screen);
void show(const FailureReport& report, const Screen& screen);
/// Not the text of an export, which is data.
void show(const IndexReport& report, const Screen& screen);
/// Only the remarks. render/answers.hpp has the answer, which is given only on success.
void show(const ResolveReport& report, const Screen& screen);
void show(const InstallReport& report, const Screen& screen);
void show(const LockReport& report, const Screen& screen);

/// What a move would change first, before its dependencies are known.
void show_choice(const ResolveReport& report, const Screen& screen);
/// After one that has worked.
void show_move(const InstallReport& report, const Screen& screen);

}  // namespace whlfit
