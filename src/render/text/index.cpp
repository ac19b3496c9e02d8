#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/render/page.hpp"
#include "whlfit/render/text/sheet.hpp"
#include "whlfit/render/text_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <tuple>

namespace whlfit {
namespace {

std::string mark_of(const Matrix::Cell& cell) {
  const char mark = cell.has_wheel ? 'x' : '.';
  return cell.is_target ? fmt::format("   [{}]", mark) : fmt::format("    {} ", mark);
}

/// A table for each version, with a row for each torch and CUDA and a column for each Python.
void draw(const Matrix& matrix, Page& page) {
  std::set<Version> pythons;
  for (const auto& cell : matrix.cells) {
    pythons.insert(cell.python);
  }
  std::string heading = "torch  CUDA ";
  for (const auto& python : pythons) {
    heading += fmt::format(" {:>5}", python.str());
  }
  const auto& cells = matrix.cells;
  for (auto row = cells.begin(); row != cells.end();) {
    if (row == cells.begin() || std::prev(row)->version != row->version) {
      page.line(matrix.package + " " + row->version.str(), 0, Style::bold);
      page.line(heading, 0, Style::dim);
    }
    const auto end = std::find_if(row, cells.end(), [&](const Matrix::Cell& cell) {
      return std::tie(cell.version, cell.torch, cell.cuda) !=
             std::tie(row->version, row->torch, row->cuda);
    });
    auto text = fmt::format("{:<6} {:<5}", row->torch.str(), row->cuda.str());
    for (const auto& python : pythons) {
      const auto cell = std::ranges::find(row, end, python, &Matrix::Cell::python);
      text += cell == end ? "      " : mark_of(*cell);
    }
    page.line(trim(text));
    row = end;
  }
  if (!cells.empty()) {
    page.line("x has a wheel   . has none   [ ] is the target   blank: no such torch", 0,
              Style::dim);
  }
}

void list_cells(const Matrix& matrix, Page& page) {
  for (const auto& cell : matrix.cells) {
    page.line(fmt::format("{} {}  python {}  torch {}  cuda {}", matrix.package, cell.version.str(),
                          cell.python.str(), cell.torch.str(), cell.cuda.str()));
  }
}

}  // namespace

void show(const IndexReport& report, const Screen& screen) {
  for (const auto& matrix : report.matrices) {
    (report.only_missing ? list_cells : draw)(matrix, screen.answer);
  }
  if (report.action == IndexAction::list) {
    for (const auto& wheel : report.wheels) {
      screen.answer.line(with_sha256(wheel.listed.url, wheel.listed.sha256));
    }
  }
  if (report.action == IndexAction::update && screen.detail != Detail::quiet) {
    for (const auto& [package, count] : report.counts) {
      screen.answer.line(
          fmt::format("{}: {}", package.empty() ? "all" : package, counted(count, "wheel")));
    }
  }
  Sheet{screen.remarks, {report.target, screen.rules}, screen.detail}.findings(report.findings, 0);
}

}  // namespace whlfit
