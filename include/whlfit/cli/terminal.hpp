#pragma once

#include "whlfit/io/network.hpp"
#include "whlfit/render/page.hpp"

#include <cstddef>
#include <string>
#include <string_view>

namespace whlfit {

/// Text on its way to one of the standard streams. All but `write` strips it of
/// control characters and credentials, so callers can hand over text from outside as it is.
/// Safe across threads: what one call writes stays together.
class Terminal : public Page {
 public:
  /// `color` is "auto", "always" or "never".
  Terminal(int fd, const std::string& color);

  using Page::line;
  using Page::paragraph;
  /// Wraps at the terminal's width, or at 80 columns in a file or pipe.
  void paragraph(std::string_view lead, Style lead_style, std::string_view text, size_t indent,
                 Style style) override;
  void line(std::string_view text, size_t indent, Style style) override;

  /// Text that is already safe, such as JSON.
  void write(std::string_view text);

  bool is_interactive() const;
  /// Whether a write has failed, for a reason other than a reader that went away.
  bool failed() const;

  /// A line that redraws itself on a terminal, and nothing elsewhere.
  Progress progress();
  /// The same for any text, which is cut to fit.
  void status(std::string_view text);

 private:
  std::string styled(std::string_view text, Style style) const;
  void write_while_locked(std::string_view text);

  int m_fd;
  size_t m_width;
  bool m_color;
  bool m_failed = false;
  bool m_progress_shown = false;
  std::string m_status;
};

}  // namespace whlfit
