#include "lib/formats/weights/text_table.hpp"

#include <iconv.h>

#include <boost/algorithm/string/replace.hpp>
#include <cstring>
#include <regex>
#include <span>

#include "lib/formats/text_fields.hpp"

namespace millrace {
namespace {

constexpr std::size_t max_values = 16 << 20;
constexpr int max_heading_lines = 100;
constexpr std::size_t none = std::string_view::npos;

struct Line {
  std::int64_t number;
  std::string_view text;
};

/// A file's text in UTF-8. Without the byte-order mark of UTF-16, the bytes are that already.
std::string decode_text(std::string bytes) {
  if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;
  std::string content(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = content.data();
  std::size_t from_left = bytes.size();
  std::size_t to_left = content.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) fail("iconv cannot decode UTF-16 here; save it as UTF-8");
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  if (from_left > 0) fail("it is not valid UTF-16 at byte ", bytes.size() - from_left, "; save it as UTF-8");
  content.resize(content.size() - to_left);
  return content;
}

/// Replaces line ends, blanks and minus signs with their plain forms.
void normalise(std::string& content) {
  if (content.find('\0') != none) fail("it is neither .npy nor text");
  boost::algorithm::replace_all(content, "\ufeff", "");
  boost::algorithm::replace_all(content, "\r\n", "\n");
  boost::algorithm::replace_all(content, "\r", "\n");
  boost::algorithm::replace_all(content, "\u00a0", " ");
  boost::algorithm::replace_all(content, "\u2212", "-");
}

/// The lines that are neither comments nor empty rows.
std::vector<Line> lines_of(std::string_view content) {
  std::vector<Line> lines;
  for (std::int64_t number = 1; !content.empty(); ++number) {
    const std::string_view whole = take_line(content);
    // A # may also start a spreadsheet's error value, and a % follow a number.
    const std::string_view line = whole.substr(0, std::min(whole.find("# "), whole.find(" % ")));
    const std::string_view bare = trimmed(line, " \t,;\"\x1a");
    const bool is_error = bare.starts_with("#N/A") || (bare.starts_with('#') && bare.find_first_of("!?") < 8);
    const bool is_comment = bare.find_first_of("#%") == 0 && !is_error;
    // pandas writes a lone missing value as two quotes.
    if (line == R"("")" && !lines.empty()) fail("line ", number, " has an empty cell");
    if (!bare.empty() && !is_comment && !bare.starts_with("sep=")) lines.push_back({number, line});
    if (lines.size() > max_values) fail("it has more than ", max_values, " lines");
  }
  return lines;
}

/// Finds the separator from the last line, which cannot be a title. A space stands for any run of blanks.
char find_separator(std::string_view line) {
  line = trimmed(line, " \t;");
  if (line.find(';') != none) return ';';
  if (line.find('\t') != none && line.find(",\t") == none) return '\t';
  // In "0,5 0,25" the commas are inside the numbers.
  const std::size_t blank = line.find(' ');
  const bool spaced = blank != none && std::isdigit(line[blank - 1] & 0x7f) != 0 && line.find(", ") == none &&
                      line.find(" ,") == none && line.find_first_of("ij") == none;
  return line.find(',') != none && !spaced ? ',' : ' ';
}

std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool enclosed = false;
  line = trimmed(line, separator == '\t' ? " " : " \t");
  if (line.ends_with(';')) line.remove_suffix(1);
  for (const char c : line) {
    if (c == '"' || c == '(' || c == ')') {
      enclosed = c == '"' ? !enclosed : c == '(';
      if (c != '"') cells.back() += c;
    } else if (enclosed || (c != separator && (separator != ' ' || c != '\t'))) {
      cells.back() += c;
    } else if (separator != ' ' || !cells.back().empty()) {
      // MATLAB shows a complex number as 1 + 2i.
      const bool is_sign = separator == ' ' && cells.size() > 1 && (cells.back() == "+" || cells.back() == "-");
      if (is_sign) cells[cells.size() - 2] += cells.back();
      cells.resize(is_sign ? cells.size() - 1 : cells.size() + 1);
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

/// A comma that is left inside a cell is a decimal one.
std::optional<std::complex<double>> parse_cell(std::string cell, bool& is_complex) {
  if (cell.find('.') == none) std::ranges::replace(cell, ',', '.');
  if (const auto real = parse_number<double>(cell)) return *real;
  const auto number = parse_complex(cell);
  is_complex |= number.has_value();
  return number;
}

/// Whether a cell is a column's name, and not a value or a mistyped one.
bool is_name(const std::string& cell) {
  static const std::regex value(
      R"(^[^a-z\x80-\xff_].*|.*[.,]\d.*|\xef\xbc.*|\xe2\x80.*|nan?|n/a|null|none|inf(inity)?)", std::regex::icase);
  return !std::regex_match(cell.substr(0, 100), value);
}

/// Whether a line has a number in it. Digits within a name, as in ch1, do not count.
bool has_number(std::string_view line) {
  for (std::size_t at = 0; at < line.size(); ++at) {
    const bool in_name = at > 0 && (std::isalnum(line[at - 1] & 0xff) != 0 || line[at - 1] == '_');
    if (std::isdigit(line[at] & 0xff) != 0 && !in_name) return true;
  }
  return false;
}

bool counts_from_zero(std::span<const std::string> cells) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i)) return false;
  }
  return true;
}

/// Whether the first row is the 0, 1, 2... that pandas puts above columns that have no names. Throws if that cannot be
/// told.
bool numbers_columns(std::span<const Line> lines, char separator) {
  const std::vector<std::string> first = cells_of(lines[0].text, separator);
  if (!counts_from_zero(first)) return false;
  std::vector<bool> has_whole(first.size());
  std::vector<bool> has_other(first.size());
  bool is_pythons = false;
  for (const Line& line : lines.subspan(1)) {
    const std::vector<std::string> cells = cells_of(line.text, separator);
    if (cells.size() != first.size()) return false;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      (parse_number<std::int64_t>(cells[i]) ? has_whole : has_other)[i] = true;
      // In a column of floats, pandas writes no 2 or 0, but 2.0 and 0.0.
      if (has_whole[i] && has_other[i]) return false;
      is_pythons |= cells[i].ends_with(".0") || cells[i].ends_with("j)");
    }
  }
  if (std::ranges::count(has_other, true) == 0) return false;
  // A program that writes 2.0 would not have written 0, 1. But people do type a lone 0 among such values.
  if (is_pythons && first.size() > 1 && std::ranges::count(has_whole, true) == 0) return true;
  fail("line ", lines[0].number, ", ", quote_for_message(lines[0].text),
       ", may be values or pandas' column numbers. If it is values, ",
       "write its 0 as 0.0; if not, delete the line, or save with header=False");
}

/// Values may be assigned to a name, as in h = [5 3]; or to coefdata in a .coe file, whose radix comes first. Blanks
/// that part out of `content`. A name that is not known for taps may be a length or a rate, so it needs the brackets.
void strip_assignment(std::string& content) {
  static const std::regex radix(R"(\s*radix\s*=\s*10\s*;\s*)", std::regex::icase);
  static const std::regex named(R"(\s*(\w+\s*=\s*\[|(coefdata|h|b|w|taps|weights|coeffs?|coefs?|coefficients)\s*=))",
                                std::regex::icase);
  constexpr std::size_t most = 200;
  for (std::string_view rest = content; !rest.empty();) {
    const std::string_view line = take_line(rest);
    if (trimmed(line).find_first_of("#%;") == 0 || trimmed(line).empty()) continue;
    const std::size_t at = line.data() - content.data();
    const std::string head(line.substr(0, most));
    std::smatch found;
    if (std::regex_match(head, radix)) {
      content[at] = '#';
      continue;
    }
    if (!std::regex_search(head, found, named, std::regex_constants::match_continuous)) return;
    content.replace(at, found.length(), found.length(), ' ');
    if (const std::size_t close = content.find(']', at); found.str().ends_with('[') && close != none)
      content[close] = ' ';
    // In a .coe file a semicolon starts a comment or ends the values, and lines may break anywhere between them.
    if (!found[2].matched || found[2].length() != std::ssize(std::string_view("coefdata"))) return;
    const auto end = content.begin() + static_cast<std::ptrdiff_t>(std::min(content.find(';', at), content.size()));
    std::replace_if(
        content.begin() + static_cast<std::ptrdiff_t>(at), end, [](char c) { return c == ',' || c == '\n'; }, ' ');
    if (end != content.end()) *end = ' ';
    content.insert(0, "\n");
    boost::algorithm::replace_all(content, "\n;", "\n#");
    content.erase(0, 1);
    return;
  }
}

/// Throws if a cell such as 1,024 may be a decimal or a thousand, and neither the separator nor another cell shows
/// which.
void refuse_unclear_commas(const std::vector<Line>& lines, char separator) {
  std::string unclear;
  for (const Line& line : lines) {
    if (separator == ';' || line.text.find(',') == none) continue;
    for (const std::string& cell : cells_of(line.text, separator)) {
      const std::size_t comma = cell.find(',');
      if (comma == none) continue;
      if (comma + 4 != cell.size() || cell.starts_with("0,") || cell.starts_with("-0,")) return;
      unclear = text("line ", line.number, " has ", quote_for_message(cell));
    }
  }
  if (!unclear.empty()) fail(unclear, ", whose comma may be a decimal one or mark thousands; write it without a comma");
}

}  // namespace

std::optional<std::complex<double>> parse_complex(std::string written) {
  std::erase_if(written, [](char c) { return c == ' ' || c == '(' || c == ')'; });
  if (written.empty() || std::strchr("ijJ", written.back()) == nullptr) return std::nullopt;
  written.pop_back();
  if (written.empty() || written.back() == '+' || written.back() == '-') written += '1';
  std::vector<double> parts;
  const char* const end = written.data() + written.size();
  for (const char* at = written.data(); at != end;) {
    if (parts.size() == 2 || (parts.size() == 1 && *at != '+' && *at != '-')) return std::nullopt;
    const auto [next, error] = std::from_chars(at + (*at == '+' ? 1 : 0), end, parts.emplace_back());
    if (error != std::errc{}) return std::nullopt;
    at = next;
  }
  return std::complex(parts.size() == 2 ? parts[0] : 0.0, parts.back());
}

Array parse_text_table(std::string bytes, const Host& host) {
  std::string content = decode_text(std::move(bytes));
  normalise(content);
  strip_assignment(content);
  const std::vector<Line> lines = lines_of(content);
  if (lines.empty()) fail("it holds no numbers");
  const char separator = find_separator(lines.back().text);
  const std::size_t last_width = cells_of(lines.back().text, separator).size();
  refuse_unclear_commas(lines, separator);
  Array array{{0, 0}, {}, false, true};
  bool has_row_names = false;
  bool has_column_names = false;
  for (const Line& line : lines) {
    std::vector<std::string> cells = cells_of(line.text, separator);
    if (array.values.empty() && &line != &lines.back() && &line - lines.data() < max_heading_lines && !cells.empty()) {
      // pandas and R leave the corner empty, above the rows' names.
      const bool is_worded = !has_number(line.text);
      const bool names_rows =
          cells[0].empty() && (is_worded ? is_name(cells.back()) : counts_from_zero(std::span(cells).subspan(1)));
      const bool is_title = !cells[0].empty() && is_name(cells[0]) && cells.size() != last_width;
      const bool is_heading = names_rows || (is_worded && (is_title || std::ranges::all_of(cells, is_name))) ||
                              (!has_column_names && numbers_columns({&line, &lines.back() + 1}, separator));
      if (is_heading) {
        has_row_names = names_rows;
        has_column_names = cells.size() == last_width;
        host.info(
            text("line ", line.number, " of the table, ", quote_for_message(line.text), ", is taken for a heading"));
        continue;
      }
      if (!is_worded && !cells[0].empty() && is_name(cells[0]) && !has_row_names) {
        fail("line ", line.number, ", ", quote_for_message(line.text),
             ", has a number among words. If it is a heading, start it ",
             "with #; if the number is a value, remove the words");
      }
    }
    if (has_row_names && !cells.empty()) cells.erase(cells.begin());
    if (array.shape[0]++ == 0) array.shape[1] = std::ssize(cells);
    if (std::ssize(cells) != array.shape[1]) {
      fail("line ", line.number, " has ", cells.size(), " values and the first has ", array.shape[1],
           separator == ',' ? "; if a comma is a decimal one, write a point" : "");
    }
    for (const std::string& cell : cells) {
      const auto number = parse_cell(cell, array.is_complex);
      if (!number)
        fail("line ", line.number, " has ",
             cell.empty() ? "an empty cell" : quote_for_message(cell) + ", which is not a number");
      array.values.push_back(*number);
    }
    if (array.values.size() > max_values) fail("it has more than ", max_values, " values; save it as .npy");
  }
  return array;
}

}  // namespace millrace
