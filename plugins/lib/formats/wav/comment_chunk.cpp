#include "lib/formats/wav/comment_chunk.hpp"

#include <cmath>
#include <iomanip>
#include <sstream>

#include "lib/formats/binary_fields.hpp"
#include "lib/formats/text_fields.hpp"

namespace millrace {
namespace {

constexpr std::string_view comment_lead = "Millrace:";

void read_comment_words(std::string_view line, WavComment& comment) {
  std::istringstream words{std::string(line)};
  for (std::string word; words >> word;) {
    const std::optional<double> value = parse_number<double>(std::string_view(word).substr(word.find('=') + 1));
    if (!value || !std::isfinite(*value)) continue;
    if (word.starts_with("sample_rate=")) comment.sample_rate = value;
    if (word.starts_with("center_frequency=")) comment.center_frequency = value;
    if (word.starts_with("zero=")) comment.zero_is_128 = *value == 128;
  }
}

}  // namespace

std::string comment_chunk(const WavComment& comment) {
  std::string words;
  if (comment.sample_rate) words += text(std::setprecision(17), " sample_rate=", *comment.sample_rate);
  if (comment.center_frequency) words += text(std::setprecision(17), " center_frequency=", *comment.center_frequency);
  if (comment.zero_is_128) words += " zero=128";
  if (words.empty()) return {};
  constexpr std::uint32_t list_bytes = comment_chunk_bytes - 8;
  std::string bytes = text("LIST", little_endian_bytes(list_bytes), "INFOICMT", little_endian_bytes(list_bytes - 12),
                           comment_lead, words);
  bytes.resize(comment_chunk_bytes);
  return bytes;
}

void read_comment_chunk(std::string_view body, WavComment& comment) {
  if (!body.starts_with("INFO")) return;
  for (std::size_t at = 4; at + 8 <= body.size();) {
    const std::size_t size = load<std::uint32_t>(body, at + 4);
    const std::string_view value = body.substr(at + 8, size);
    if (body.substr(at, 4) == "ICMT" && value.starts_with(comment_lead))
      read_comment_words(value.substr(0, value.find('\0')), comment);
    at += 8 + size + size % 2;
  }
}

}  // namespace millrace
