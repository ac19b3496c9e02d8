#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/cli/options.hpp"
#include "whlfit/cli/terminal.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/report.hpp"

#include <memory>

namespace whlfit {

/// What every command starts from.
class Context {
 public:
  explicit Context(Options given);

  /// Set up on first use. A command for which sources are a bonus gives up on them sooner.
  Network& network(const Environment& target = {});
  Sources& sources(const Environment& target, const RequirementsFile& requirements = {});

  /// The command's arguments and -r files. Throws where there are none.
  RequirementsFile requirements() const;

  /// The object that --json prints, with the keys that every command has.
  Json document(const Findings& findings) const;
  void print(const Json& document);

  int exit_code(Verdict verdict) const;

  Options options;
  Terminal out;
  Terminal err;

 private:
  std::unique_ptr<Network> m_network;
  std::unique_ptr<Sources> m_sources;
};

/// The first of 2, 1, 3 and 0 that any part of the report calls for.
int exit_code_of(const Context& context, const CheckReport& report);
int exit_code_of(const Context& context, const ResolveReport& report);

// One for each command. Each returns the exit code.
int run_check(Context& context);
int run_doctor(Context& context);
int run_download(Context& context);
int run_env(Context& context);
int run_explain(Context& context);
int run_index(Context& context);
int run_inspect(Context& context);
int run_install(Context& context);
int run_probe(Context& context);
int run_resolve(Context& context);

}  // namespace whlfit
