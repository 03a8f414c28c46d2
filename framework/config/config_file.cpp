#include "config/config_file.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <millrace/stage/error.hpp>

#include "config/problem.hpp"

namespace millrace {
namespace {

constexpr std::size_t max_file_bytes = 16 << 20;

/// Replaces two characters that editors and web pages put in unseen, and that yaml-cpp does not take for blanks: a lone
/// carriage return, and a no-break space outside quotes. Content with a NUL byte is left as it is, since its bytes
/// need not be whole characters.
std::string with_plain_blanks(std::string content) {
  constexpr std::string_view no_break = "\u00a0";
  const std::string_view yaml = content;
  if (yaml.find('\0') != std::string_view::npos) return content;
  std::string plain;
  char quote = 0;
  for (std::size_t at = 0; at < yaml.size(); ++at) {
    const char c = yaml[at];
    const bool starts_value = plain.empty() || std::string_view(" \n[{,").find(plain.back()) != std::string_view::npos;
    if (c == '\n' || c == '\r' || c == quote) {
      quote = 0;
    } else if (quote == 0 && starts_value && (c == '"' || c == '\'')) {
      quote = c;
    }
    if (quote == 0 && yaml.substr(at).starts_with(no_break)) {
      plain += ' ';
      at += no_break.size() - 1;
    } else {
      plain += c == '\r' && !yaml.substr(at + 1).starts_with('\n') ? '\n' : c;
    }
  }
  return plain;
}

}  // namespace

std::string read_config_file(const std::string& file) {
  std::ifstream in(file, std::ios::binary);
  std::string yaml;
  for (std::string chunk(1 << 16, '\0'); in && yaml.size() <= max_file_bytes;) {
    in.read(chunk.data(), std::ssize(chunk));
    yaml.append(chunk, 0, in.gcount());
  }
  if (yaml.size() > max_file_bytes) throw ConfigError({file}, "is over 16 MiB, too large for a config");
  if (!in.eof()) throw ConfigError({file}, text("cannot read the config: ", std::strerror(errno)));
  return with_plain_blanks(std::move(yaml));
}

}  // namespace millrace
