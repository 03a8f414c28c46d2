#include "lib/formats/text/csv_head.hpp"

#include <array>
#include <map>
#include <ranges>

#include "lib/formats/text/csv_heading.hpp"
#include "lib/formats/text/time_cells.hpp"

namespace millrace {
namespace {

constexpr std::size_t max_head_lines = 1250;
constexpr std::size_t max_head_cells = 1 << 20;
constexpr std::size_t max_csv_columns = 4 << 20;

bool is_value_kind(CellKind kind) { return kind != CellKind::missing && kind != CellKind::words; }

/// Whether all of a line's cells are missing, whatever separates them. Such a row shows nothing of the table's form.
bool has_only_missing(std::string_view line) {
  for (std::size_t end = 0; end != std::string_view::npos; line.remove_prefix(end + 1)) {
    end = line.find_first_of(" \t,;|\"");
    if (!is_missing(line.substr(0, end))) return false;
  }
  return true;
}

/// A pipe is read no further than to its first few rows, since a logger may be slow.
std::vector<HeadLine> read_first_lines(ByteInput& input) {
  constexpr std::int64_t enough_bytes = 1 << 20;
  constexpr std::size_t least_lines = 4;
  constexpr std::size_t enough_from_pipe = 8;
  TextLines reader(input, max_csv_line_bytes);
  std::vector<HeadLine> lines;
  for (std::size_t rows = 0, telling = 0; telling < max_head_lines && reader.next();) {
    const TextLine& line = reader.line();
    if (line.text.find('\0') != std::string_view::npos && (line.has_end || lines.empty()))
      fail("line ", line.number, " has zero bytes, so it is not text; if it is UTF-16, save it as UTF-8");
    lines.push_back({std::string(line.text), line.number, line.offset});
    telling += is_empty_row(line.text) || !has_only_missing(line.text) ? 1 : 0;
    const std::string_view bare = trimmed(line.text.substr(0, 100), " \t\"+-.");
    rows += !bare.empty() && is_digit(bare[0]) ? 1 : 0;
    if (input.is_pipe() && rows == enough_from_pipe) break;
    if (reader.position() > (lines.size() < least_lines ? max_csv_line_bytes : enough_bytes)) break;
  }
  return lines;
}

char choose_separator(const std::vector<HeadLine>& lines, bool has_chosen_columns) {
  std::vector<std::string_view> texts;
  for (const HeadLine& line : lines) {
    if (const auto stated = stated_separator(line.text)) return *stated;
    if (!is_comment(line.text) && !is_empty_row(line.text) && !has_only_missing(line.text))
      texts.emplace_back(line.text);
  }
  const char found = find_separator(texts, [](std::string_view cell) { return is_value_kind(kind_of_cell(cell)); });
  const bool has_title = texts.size() > 1 && is_name(texts[0]) && texts[0].find(' ') == std::string_view::npos;
  // Under one name, 1 200 is one number.
  if (found == blank_separator && has_title && std::all_of(texts.begin() + 1, texts.end(), has_thousands))
    return no_separator;
  const auto first = std::ranges::find_if(texts, may_be_one_number);
  if (found != ',' || first == texts.end() || !std::all_of(first, texts.end(), may_be_one_number)) return found;
  if (first != texts.begin() && first[-1].find(',') != std::string_view::npos) return found;
  const auto shows_one_column = [](std::string_view line) {
    return line.find(',') == std::string_view::npos || has_decimal_comma(line);
  };
  if (std::any_of(first, texts.end() - 1, shows_one_column)) return no_separator;
  if (first != texts.begin() && !has_chosen_columns) {
    fail("under the one name ", quote_for_message(first[-1]), ", the comma in ", quote_for_message(*first),
         " may be a decimal one or a separator; say which with a first line of sep=; or sep=,");
  }
  return found;
}

/// Splits the lines into cells. A line that ends within quotes takes in those after it, which are left empty.
void split_lines(std::vector<HeadLine>& lines, char separator) {
  constexpr std::size_t most_joined = 20;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    HeadLine& line = lines[i];
    if (is_empty_row(line.text) || is_comment(line.text, separator) || stated_separator(line.text)) continue;
    std::string joined = line.text;
    std::size_t end = i + 1;
    bool is_whole = split_cells(joined, separator, line.cells);
    for (; !is_whole && end < std::min(lines.size(), i + most_joined); ++end)
      is_whole = split_cells(joined += " " + lines[end].text, separator, line.cells);
    if (is_whole) line.text = std::move(joined);
    for (; is_whole && i + 1 < end; ++i) lines[i + 1].text.clear();
    split_cells(line.text, separator, line.cells);
    while (!line.cells.empty() && line.cells.back().empty()) line.cells.pop_back(), ++line.empty_cells;
    if (line.cells.size() > max_csv_columns) fail("line ", line.number, " has more than ", max_csv_columns, " values");
    for (const std::string_view cell : line.cells) line.kinds.push_back(kind_of_cell(cell));
  }
}

/// The kinds of cell that the table's rows have most often. Lines such as "Range,10" may outnumber the rows of a short
/// table, so those without words count for more.
std::vector<CellKind> usual_kinds(const std::vector<HeadLine>& lines) {
  constexpr std::int64_t weight_without_words = 16;
  std::map<std::vector<CellKind>, std::int64_t> counts;
  std::vector<CellKind> usual;
  std::int64_t most = 1;
  for (const HeadLine& line : lines) {
    const std::int64_t count = ++counts[line.kinds];
    const bool is_plain = count > 1 && std::ranges::count(line.kinds, CellKind::words) == 0;
    const std::int64_t weight =
        count * std::ranges::count_if(line.kinds, is_value_kind) * (is_plain ? weight_without_words : 1);
    if (weight >= most) usual = line.kinds;
    most = std::max(most, weight);
  }
  return usual;
}

/// Whether a line has the usual kind of value, or a missing one, wherever rows have a value.
bool fits_kinds(const HeadLine& line, const std::vector<CellKind>& usual) {
  // Dashes alone are a rule, or a row of units.
  bool has_any = std::ranges::any_of(
      line.cells, [](std::string_view cell) { return is_missing(cell) && !cell.empty() && cell[0] != '-'; });
  for (std::size_t i = 0; i < usual.size(); ++i) {
    if (!is_value_kind(usual[i])) continue;
    if (i >= line.width()) return false;
    const CellKind kind = i < line.kinds.size() ? line.kinds[i] : CellKind::missing;
    if (kind != usual[i] && kind != CellKind::missing) return false;
    has_any |= kind == usual[i];
  }
  return has_any;
}

/// Whether the first of these rows is the ",0,1" or "0,1,2" that pandas puts above columns that have no names.
bool is_pandas_heading(std::span<const HeadLine> rows, const Host& host) {
  const std::span<const std::string_view> first = rows[0].cells;
  if (rows.size() < 2) return false;
  if (first[0].empty())
    return counts_from_zero(first.subspan(1)) && !rows[1].cells.empty() && !rows[1].cells[0].empty();
  // Among floats, pandas writes no 2 or 0, but 2.0 and 0.0.
  const auto has_whole = [](const HeadLine& row) {
    return std::ranges::any_of(row.cells,
                               [](std::string_view cell) { return parse_number<std::int64_t>(cell).has_value(); });
  };
  if (!counts_from_zero(first) || std::ranges::any_of(rows.subspan(1), has_whole)) return false;
  // A program that writes 2.50 would not have written 0,1.
  const auto keeps_zeros = [](const HeadLine& row) {
    return std::ranges::any_of(row.cells, [](std::string_view cell) {
      return cell.ends_with('0') && cell.find_first_of("eE") == std::string_view::npos;
    });
  };
  const bool is_heading = first.size() > 2 || (first.size() == 2 && std::ranges::any_of(rows.subspan(1), keeps_zeros));
  host.warn(text("line ", rows[0].number, ", ", quote_for_message(rows[0].text),
                 is_heading ? ", is taken for pandas' column numbers; if it is values, write its 0 as 0.0"
                            : ", is taken for values; if it is pandas' column numbers, save with header=False"));
  return is_heading;
}

/// Between blanks, the empty name of the row numbers of pandas and R leaves no cell. This gives the heading one.
void add_corner(HeadLine& heading, std::span<const HeadLine> rows) {
  const auto number_of = [](const HeadLine& row) { return row.cells.empty() ? "" : row.cells[0]; };
  if (rows.size() < 2 || heading.cells.empty() || heading.cells.size() + 1 != rows[0].cells.size()) return;
  const std::pair numbers(number_of(rows[0]), number_of(rows[1]));
  const bool is_from_pandas = heading.text.starts_with(' ') && numbers.first == "0" && numbers.second == "1";
  const bool is_from_r = heading.text.starts_with('"') && numbers.first == "1" && numbers.second == "2";
  if (!is_from_pandas && !is_from_r) return;
  heading.cells.insert(heading.cells.begin(), "");
  heading.kinds.insert(heading.kinds.begin(), CellKind::missing);
}

void remove_thousands(CsvHead& head) {
  for (const std::string& cell : head.rows | std::views::join) head.thousands.learn(cell, head.separator);
  if (!head.thousands.is_known()) return;
  for (std::string& cell : head.rows | std::views::join) cell = head.thousands.removed_from(cell);
}

[[noreturn]] void refuse_without_rows(const std::vector<HeadLine>& lines) {
  const auto last =
      std::ranges::find_if(lines | std::views::reverse, [](const HeadLine& line) { return !line.cells.empty(); });
  if (last.base() == lines.begin()) fail("it has no rows of numbers");
  fail("it has no rows of numbers; line ", last->number, " is ", quote_for_message(last->text),
       last->cells.back().ends_with("j)") ? ". Save complex numbers as two columns, and set iq: true" : "");
}

/// Keeps the rows, and returns how many columns they have.
std::size_t keep_rows(std::span<const HeadLine> lines, const std::vector<CellKind>& usual, CsvHead& head) {
  std::size_t width = std::max(usual.size(), head.names.size());
  std::size_t cells = 0;
  for (const HeadLine& line : lines) {
    if (!fits_kinds(line, usual) || head.top_lines.contains(line.text)) continue;
    // Under a heading, a longer row is a fault, which is reported when it is read.
    if (!head.has_heading && line.width() == lines[0].width()) width = std::max(width, line.cells.size());
    head.rows.emplace_back(line.cells.begin(), line.cells.end());
    if (cells += width; cells > max_head_cells) break;
  }
  return width;
}

}  // namespace

bool is_missing(std::string_view cell) {
  static constexpr std::array<std::string_view, 14> words{"",     "NA",   "N/A",  "n/a", "#N/A", "<NA>", "na",
                                                          "null", "NULL", "None", "-",   "--",   "---",  "----"};
  return std::ranges::find(words, cell) != words.end();
}

CellKind kind_of_cell(std::string_view cell) {
  if (parse_decimal<double>(cell)) return CellKind::number;
  if (is_missing(cell)) return CellKind::missing;
  if (!has_digit(cell)) return CellKind::words;
  if (parse_time_of_day(cell)) return CellKind::time_of_day;
  if (is_date(cell)) return CellKind::date;
  return has_thousands(cell) ? CellKind::number : CellKind::words;
}

CsvHead read_csv_head(ByteInput& input, bool has_chosen_columns, const Host& host) {
  std::vector<HeadLine> lines = read_first_lines(input);
  if (lines.empty()) fail("it is empty");
  CsvHead head;
  head.separator = choose_separator(lines, has_chosen_columns);
  split_lines(lines, head.separator);
  const std::vector<CellKind> usual = usual_kinds(lines);
  auto first = std::ranges::find_if(lines, [&](const HeadLine& line) { return fits_kinds(line, usual); });
  if (first == lines.end() || usual.empty()) refuse_without_rows(lines);
  if (head.separator == blank_separator && first != lines.begin()) add_corner(first[-1], {first, lines.end()});
  if (is_pandas_heading({first, lines.end()}, host)) {
    head.names.resize(first++->cells.size());
  } else {
    find_heading({lines.begin(), first}, usual.size(), has_chosen_columns, head);
  }
  // pandas writes a lone missing value as two quotes.
  while (head.separator == no_separator && first != lines.begin() && first[-1].text == R"("")") --first;
  for (const HeadLine& line : std::span(lines.begin(), first)) head.top_lines.insert(line.text);
  head.has_heading = !head.names.empty();
  head.first_offset = first->offset;
  head.first_line = first->number;
  const std::size_t width = keep_rows({first, lines.end()}, usual, head);
  if (head.rows.empty()) fail("it has no rows of numbers below line ", first->number - 1);
  head.names.resize(width);
  head.units.resize(width);
  for (std::vector<std::string>& row : head.rows) row.resize(width);
  remove_thousands(head);
  return head;
}

}  // namespace millrace
