#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/io/network.hpp"

#include <cstdint>
#include <string>
#include <string_view>

namespace whlfit {

enum class Style : uint8_t { plain, bold, dim, good, caution, bad, command };

/// Text on its way to one of the standard streams. Everything that passes through is stripped of
/// control characters and credentials, so callers can hand over text from outside as it is.
class Terminal {
 public:
  /// `color` is "auto", "always" or "never".
  Terminal(int fd, const std::string& color);

  /// Wraps `text` at 80 columns after `lead`, and never breaks a word, so URLs and paths stay
  /// whole.
  void paragraph(std::string_view lead, Style lead_style, std::string_view text, size_t indent = 0,
                 Style style = Style::plain);
  void paragraph(std::string_view text, size_t indent = 0, Style style = Style::plain) {
    paragraph({}, Style::plain, text, indent, style);
  }
  /// One line however long, so that it can be pasted or piped.
  void line(std::string_view text = {}, size_t indent = 0, Style style = Style::plain);
  /// Text that is already safe, such as JSON.
  void write(std::string_view text);

  bool is_interactive() const;
  /// Whether a write has failed, for a reason other than a reader that went away.
  bool failed() const { return m_failed; }

  /// A line that redraws itself on a terminal, and nothing elsewhere.
  Progress progress();

 private:
  std::string styled(std::string_view text, Style style) const;

  int m_fd;
  bool m_color;
  bool m_failed = false;
  bool m_progress_shown = false;
};

}  // namespace whlfit
