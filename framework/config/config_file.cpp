#include "config/config_file.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

constexpr std::size_t max_file_bytes = 16 << 20;

// Editors and web pages put in two characters unseen that yaml-cpp does not take for blanks.

void replace_lone_carriage_returns(std::string& yaml) {
  for (std::size_t at = 0; (at = yaml.find('\r', at)) != std::string::npos; ++at) {
    if (yaml[at + 1] != '\n') yaml[at] = '\n';
  }
}

/// Those inside quotes are kept.
void replace_no_break_spaces(std::string& yaml) {
  constexpr std::string_view no_break = "\u00a0";
  if (yaml.find(no_break) == std::string::npos) return;
  std::string plain;
  char quote = 0;
  for (std::size_t at = 0; at < yaml.size(); ++at) {
    const char c = yaml[at];
    if (c == '\n' || c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      const bool starts_value =
          plain.empty() || std::string_view(" \n[{,").find(plain.back()) != std::string_view::npos;
      if (starts_value) quote = c;
    }
    const bool is_replaced = quote == 0 && c == no_break[0] && yaml[at + 1] == no_break[1];
    plain += is_replaced ? ' ' : c;
    if (is_replaced) ++at;
  }
  yaml = std::move(plain);
}

}  // namespace

std::string read_config_file(const std::string& file, const std::shared_ptr<const Location>& included_at) {
  const Location where{file, 0, 0, included_at};
  std::ifstream in(file, std::ios::binary);
  std::string yaml;
  for (std::string chunk(1 << 16, '\0'); in && yaml.size() <= max_file_bytes;) {
    in.read(chunk.data(), std::ssize(chunk));
    yaml.append(chunk, 0, in.gcount());
  }
  if (yaml.size() > max_file_bytes) throw ConfigError(where, "is over 16 MiB, too large for a config");
  if (!in.eof()) throw ConfigError(where, text("cannot read the config: ", std::strerror(errno)));
  // Where there are NUL bytes, a byte need not be a whole character, and must not be changed.
  if (yaml.find('\0') != std::string::npos) return yaml;
  replace_lone_carriage_returns(yaml);
  replace_no_break_spaces(yaml);
  return yaml;
}

}  // namespace millrace
