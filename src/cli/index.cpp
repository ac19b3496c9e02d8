#include "whlfit/base/url.hpp"
#include "whlfit/cli/context.hpp"
#include "whlfit/cli/text_view.hpp"
#include "whlfit/gather/index/label.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/resolve/matrix.hpp"
#include "whlfit/rules/catalogue.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// With no package named: all that the given indexes hold, or else those of the built-in sources.
std::vector<Requirement> packages_of(const Options& options) {
  std::vector<Requirement> packages;
  for (const auto& input : options.inputs) {
    packages.push_back(Requirement::parse(input));
  }
  if (!packages.empty()) {
    return packages;
  }
  if (options.action == "matrix") {
    fail_usage("index matrix needs a package", "For example: `whlfit index matrix flash-attn`.");
  }
  if (!options.sources.indexes.empty()) {
    return {Requirement()};
  }
  Strings names;
  for (const auto& publisher : Catalogue::get().publishers()) {
    for (const auto& index : publisher.indexes) {
      for (const auto& name : index.packages) {
        add_unique(names, name);
      }
    }
  }
  for (const auto& name : names) {
    packages.push_back({name});
  }
  return packages;
}

std::vector<Candidate> wheels_of(const ProjectListing& listing, const Specifier& versions,
                                 bool official_only) {
  std::vector<Candidate> wheels;
  for (const auto& file : listing.files) {
    if (auto name = WheelName::parse(tidy_file_name(file.listed.url));
        name && versions.allows(name->version)) {
      if (auto candidate = make_candidate(file.listed, std::move(*name));
          candidate.official || !official_only) {
        wheels.push_back(std::move(candidate));
      }
    }
  }
  return wheels;
}

Json wheel_to_json(const Candidate& wheel) {
  const auto text = [](const std::optional<Version>& version) {
    return version ? Json(version->str()) : Json();
  };
  return Json::object({{"name", wheel.file.name},
                       {"version", wheel.file.version.without_local().str()},
                       {"url", wheel.listed.url},
                       {"sha256", Json::text_or_null(wheel.listed.sha256)},
                       {"publisher", wheel.publisher},
                       {"official", wheel.official},
                       {"tag", wheel.file.tag()},
                       {"torch", text(wheel.label.torch)},
                       {"cuda", text(wheel.label.cuda)},
                       {"cxx11_abi", wheel.label.cxx11_abi},
                       {"ngc", Json::text_or_null(wheel.label.ngc)},
                       {"yanked", wheel.listed.yanked.has_value()}});
}

void draw(Terminal& out, const Matrix& matrix) {
  Strings pythons;
  for (const auto& cell : matrix.cells) {
    add_unique(pythons, cell.python);
  }
  std::ranges::sort(pythons, {}, [](const std::string& python) { return Version::parse(python); });
  std::string version;
  for (auto row = matrix.cells.begin(); row != matrix.cells.end();) {
    if (std::exchange(version, row->version) != row->version) {
      out.line(matrix.package + " " + version, 0, Style::bold);
      out.line(fmt::format("torch  CUDA  {:>5}", fmt::join(pythons, " ")), 0, Style::dim);
    }
    const auto end = std::find_if(row, matrix.cells.end(), [&](const Matrix::Cell& cell) {
      return std::tie(cell.version, cell.torch, cell.cuda) !=
             std::tie(row->version, row->torch, row->cuda);
    });
    auto text = fmt::format("{:<6} {:<5}", row->torch, row->cuda);
    for (const auto& python : pythons) {
      const auto cell = std::ranges::find(row, end, python, &Matrix::Cell::python);
      text += cell == end ? "      "
                          : fmt::format(fmt::runtime(cell->is_target ? "   [{}]" : "    {} "),
                                        cell->has_wheel ? 'x' : '.');
    }
    out.line(trim(text));
    row = end;
  }
  out.line("x has a wheel   . has none   [ ] is the target   blank: no such torch", 0, Style::dim);
}

void add_matrix(Context& context, Json& cells, const Matrix& matrix) {
  const auto& options = context.options;
  for (const auto& cell : matrix.cells) {
    if (options.missing && cell.has_wheel) {
      continue;
    }
    cells.push(Json::object({{"package", matrix.package},
                             {"version", cell.version},
                             {"python", cell.python},
                             {"torch", cell.torch},
                             {"cuda", cell.cuda},
                             {"channel", cell.channel},
                             {"has_wheel", cell.has_wheel},
                             {"is_target", cell.is_target}}));
    if (options.missing && !options.json) {
      context.out.line(fmt::format("{} {}  python {}  torch {}  cuda {}", matrix.package,
                                   cell.version, cell.python, cell.torch, cell.cuda));
    }
  }
  if (!options.missing && !options.json && !matrix.cells.empty()) {
    draw(context.out, matrix);
  }
}

void write_export(Context& context, const std::vector<Candidate>& wheels, bool complete) {
  const auto& options = context.options;
  Listing listing;
  for (const auto& wheel : wheels) {
    listing.push_back(wheel.listed);
  }
  // A partial export must not pass for a whole one, nor replace one.
  if (!complete) {
    return;
  }
  const auto text = to_simple_json(listing).dump(1) + "\n";
  if (!options.output.empty()) {
    write_file(options.output, text);
  } else if (!options.json) {
    context.out.write(text);
  }
}

}  // namespace

int run_index(Context& context) {
  auto& options = context.options;
  const auto& action = options.action;
  options.sources.refresh = action == "update";
  const auto packages = packages_of(options);
  options.target.skip_gpus = true;
  const auto target = gather_target(options.target);

  Findings findings;
  std::vector<Candidate> wheels;
  auto cells = Json::array();
  auto counts = Json::object();
  for (const auto& package : packages) {
    const auto& listing =
        context.sources(target).list(package.name, target, Sources::Scope::every_torch);
    append(findings, listing.outages);
    const auto found = wheels_of(listing, package.specifier, options.sources.official_only);
    counts.set(package.name, uint64_t{found.size()});
    append(wheels, found);
    if (action == "matrix") {
      add_matrix(context, cells, make_matrix(found, package.name, package.specifier, target));
    }
    if (action == "update" && !options.json && !options.quiet) {
      context.out.line(fmt::format("{}: {}", package.name.empty() ? "all" : package.name,
                                   counted(found.size(), "wheel")));
    }
  }
  // Where a cached listing served, or another source did, the answer is worth having.
  if (!wheels.empty() && action != "update") {
    for (auto& outage : findings) {
      outage.undecided = false;
    }
  }
  if (wheels.empty() && findings.empty() &&
      !(action == "matrix" && packages[0].specifier.pinned())) {
    findings.push_back({Code::no_wheel, Severity::error, "no such wheel is listed"});
  }
  put_in_order(findings);

  if (action == "export") {
    write_export(context, wheels, verdict_of(findings) <= Verdict::risky);
  }
  if (options.json) {
    auto document = context.document(findings).set("action", action).set("counts", counts);
    if (action == "matrix") {
      document.set("include", cells);
    } else if (action != "update") {
      document.set("wheels", Json::array(wheels, wheel_to_json));
    }
    context.print(document);
  } else {
    for (const auto& wheel : action == "list" ? wheels : std::vector<Candidate>()) {
      context.out.line(with_sha256(wheel.listed.url, wheel.listed.sha256));
    }
    show_findings(context.err, findings, options, 0);
  }
  return context.exit_code(verdict_of(findings));
}

}  // namespace whlfit
