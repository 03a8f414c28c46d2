#include "lib/io/sequence_notes.hpp"

#include <fcntl.h>

#include <charconv>
#include <fstream>
#include <sstream>

#include "lib/io/file_names.hpp"
#include "lib/io/output_path.hpp"

namespace millrace {
namespace {

void write_line(const std::string& path, int flags, const std::string& line) {
  File file(path, O_WRONLY | O_CREAT | O_NOFOLLOW | flags);
  std::int64_t written = 0;
  file.write((line + '\n').data(), std::ssize(line) + 1, written);
  file.close();
}

/// A line of .NAME.continued or .NAME.last, which identifies a file. It has the time too, since inode numbers are
/// reused, and a file that is written again keeps its own.
std::string list_entry(std::int64_t number, const struct stat& status) {
  return text(number, ' ', status.st_ino, ' ', status.st_size, ' ', status.st_mtim.tv_sec, ' ', status.st_mtim.tv_nsec);
}

/// The number that a line starts with, or -1.
std::int64_t first_number(std::string_view line) {
  const std::string_view word = line.substr(0, line.find(' '));
  const char* const end = std::to_address(word.end());
  std::int64_t number = -1;
  return std::from_chars(std::to_address(word.begin()), end, number).ptr == end ? number : -1;
}

std::string first_line_of(const std::string& note) {
  std::string line;
  std::getline(std::ifstream(note), line);
  return line;
}

}  // namespace

SequenceNotes::SequenceNotes(const std::string& path)
    : names_(path),
      last_(hidden_beside(path, ".last")),
      limit_(hidden_beside(path, ".limit")),
      continued_(hidden_beside(path, ".continued")) {}

std::set<std::int64_t> SequenceNotes::listed_numbers(const std::string& note) const {
  std::set<std::int64_t> numbers;
  std::ifstream lines(note);
  for (std::string line; std::getline(lines, line);) {
    const std::int64_t number = first_number(line);
    struct stat status{};
    if (number >= 0 && lstat(names_.name(number).c_str(), &status) == 0 && line == list_entry(number, status))
      numbers.insert(number);
  }
  return numbers;
}

std::map<std::int64_t, std::int64_t> SequenceNotes::sizes_of_ended_run() const {
  std::map<std::int64_t, std::int64_t> sizes;
  std::ifstream lines(last_);
  for (std::string line; std::getline(lines, line);) {
    std::int64_t number = 0;
    std::uint64_t inode = 0;
    std::int64_t bytes = 0;
    if (std::istringstream(line) >> number >> inode >> bytes) sizes[number] = bytes;
  }
  return sizes;
}

std::int64_t SequenceNotes::last_number() const {
  const std::optional<RolledName> name = parse_rolled_name(first_line_of(last_));
  return name ? name->number : -1;
}

void SequenceNotes::write_last(std::int64_t last, const std::vector<std::int64_t>& numbers) const {
  std::string note = split_path(names_.name(last)).second;
  for (const std::int64_t number : numbers) {
    struct stat status{};
    if (lstat(names_.name(number).c_str(), &status) == 0) note += '\n' + list_entry(number, status);
  }
  write_line(last_, O_TRUNC, note);
}

void SequenceNotes::remove_last() const { remove_if_there(last_); }

std::int64_t SequenceNotes::limit() const { return first_number(first_line_of(limit_)); }

void SequenceNotes::write_limit(std::int64_t number) const { write_line(limit_, O_TRUNC, text(number)); }

void SequenceNotes::remove_limit() const { remove_if_there(limit_); }

void SequenceNotes::add_continued(std::int64_t number, const struct stat& status) const {
  write_line(continued_, O_APPEND, list_entry(number, status));
}

void SequenceNotes::remove_continued() const { remove_if_there(continued_); }

}  // namespace millrace
