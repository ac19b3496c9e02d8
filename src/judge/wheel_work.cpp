#include "whlfit/judge/wheel_work.hpp"

#include "whlfit/judge/checks/pins.hpp"

namespace whlfit {

bool WheelWork::name_vouches() const {
  if (facts.names_its_torch() || (facts.file && facts.file->platform == "any")) {
    return true;
  }
  const auto wanted = torch_required_by(facts, target);
  return facts.metadata && (!wanted || wanted->pinned_minor());
}

}  // namespace whlfit
