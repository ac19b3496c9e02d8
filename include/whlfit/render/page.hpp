// Where text reports go. A page is told what each piece of text is, and decides how that looks.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace whlfit {

enum class Style : uint8_t { plain, bold, dim, good, caution, bad, command };

/// It must make text from outside safe, since reports hand such text over as it is.
class Page {
 public:
  Page() = default;
  Page(const Page&) = delete;
  Page& operator=(const Page&) = delete;
  virtual ~Page() = default;

  /// Wraps `text` after `lead`, and never breaks a word, so URLs and paths stay whole.
  virtual void paragraph(std::string_view lead, Style lead_style, std::string_view text,
                         size_t indent, Style style) = 0;
  /// One line however long, so that it can be pasted or piped.
  virtual void line(std::string_view text, size_t indent, Style style) = 0;

  void paragraph(std::string_view lead, Style lead_style, std::string_view text,
                 size_t indent = 0) {
    paragraph(lead, lead_style, text, indent, Style::plain);
  }
  void paragraph(std::string_view text, size_t indent = 0, Style style = Style::plain) {
    paragraph({}, Style::plain, text, indent, style);
  }
  void line(std::string_view text = {}, size_t indent = 0) { line(text, indent, Style::plain); }
};

}  // namespace whlfit
