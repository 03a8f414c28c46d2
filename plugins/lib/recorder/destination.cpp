#include "lib/recorder/destination.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <functional>
#include <utility>

#include "lib/formats/fields.hpp"
#include "lib/formats/sigmf.hpp"
#include "lib/io/output_path.hpp"

namespace millrace {
namespace {

std::string list_beside(const std::string& path) { return hidden_beside(path, ".continued"); }
std::string limit_beside(const std::string& path) { return hidden_beside(path, ".limit"); }
std::string note_beside(const std::string& path) { return hidden_beside(path, ".unfinished"); }

bool exists(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

void remove_if_there(const std::string& path) {
  if (exists(path)) remove_file(path);
}

void write_line(const std::string& path, int flags, const std::string& line) {
  File file(path, O_WRONLY | O_CREAT | O_NOFOLLOW | flags);
  std::int64_t written = 0;
  file.write((line + '\n').data(), std::ssize(line) + 1, written);
  file.close();
}

/// Inode numbers are reused, and a file that is written again keeps its own, but either way the time changes.
std::string list_entry(std::int64_t number, const struct stat& status) {
  return text(number, ' ', status.st_ino, ' ', status.st_size, ' ', status.st_mtim.tv_sec, ' ', status.st_mtim.tv_nsec);
}

/// -1 if the line starts with no number.
std::int64_t first_number(std::string_view line) {
  return parse_number<std::int64_t>(line.substr(0, line.find(' '))).value_or(-1);
}

/// Of a link, only the link is removed.
void remove_stored(std::vector<std::string> paths) {
  std::erase_if(paths, std::not_fn(is_stored));
  for (const std::string& path : paths) refuse_if_locked(path);
  for (const std::string& path : paths) remove_file(path);
}

}  // namespace

bool is_unfinished(const std::string& output) { return access(note_beside(output).c_str(), F_OK) == 0; }

Destination::Destination(std::string path, OutputRule rule, bool has_sidecar, bool rolls)
    : path_(std::move(path)), rule_(std::move(rule)), has_sidecar_(has_sidecar), rolls_(rolls), series_(path_) {}

std::vector<std::string> Destination::with_sidecars(const std::vector<std::string>& paths) const {
  std::vector<std::string> all;
  for (const std::string& path : paths) {
    all.push_back(path);
    if (has_sidecar_) all.push_back(SigmfPaths(path).meta);
  }
  return all;
}

/// The numbers that have a file or a sidecar now, in order.
std::vector<std::int64_t> Destination::rolled() const {
  std::vector<std::int64_t> numbers;
  for (const std::string& path : with_sidecars({path_}))
    std::ranges::copy(Series(path).existing(), std::back_inserter(numbers));
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
  return numbers;
}

bool Destination::is_taken(std::int64_t number) const {
  return std::ranges::any_of(with_sidecars({series_.name(number)}), is_stored);
}

/// The number of another's file that an earlier run has counted up to, or -1.
std::int64_t Destination::limit() const {
  std::string line;
  std::getline(std::ifstream(limit_beside(path_)), line);
  const std::int64_t number = first_number(line);
  return number >= 0 && is_taken(number) ? number : -1;
}

/// How many of the rolled `numbers` are an earlier run's: it has left no number out, from 0 on.
std::int64_t Destination::count_own(const std::vector<std::int64_t>& numbers) const {
  const std::int64_t end = limit();
  std::int64_t count = 0;
  while (count < std::ssize(numbers) && numbers[count] == count && count != end) ++count;
  return count;
}

/// The files in which an earlier run went on, if they are still as it left them.
std::vector<std::string> Destination::continued() const {
  std::vector<std::string> paths;
  if (path_ == "-" || !exists(list_beside(path_))) return paths;
  std::ifstream list(list_beside(path_));
  for (std::string line; std::getline(list, line);) {
    const std::int64_t number = first_number(line);
    struct stat status{};
    if (number > 0 && lstat(series_.name(number).c_str(), &status) == 0 && line == list_entry(number, status))
      paths.push_back(series_.name(number));
  }
  return paths;
}

void Destination::claim(Setup& setup) {
  rule_.configure(setup);
  std::vector<std::string> paths{path_};
  if (rolls_) {
    for (const std::string& pattern : with_sidecars({series_.pattern()})) setup.writes_any(pattern);
    std::vector<std::int64_t> numbers = rolled();
    if (rule_.replaces()) numbers.resize(count_own(numbers));
    // Only the last can be in use, or be written again. The one after it shows whether files can be made.
    if (rule_.keeps() && !numbers.empty()) numbers = {numbers.back() + 1, numbers.back()};
    if (numbers.empty() || (!rule_.keeps() && numbers[0] != 0)) numbers.push_back(0);
    paths.clear();
    for (const std::int64_t number : numbers) paths.push_back(series_.name(number));
  } else {
    std::ranges::copy(continued(), std::back_inserter(paths));
  }
  for (const std::string& path : with_sidecars(paths)) rule_.claim(path, setup);
}

void Destination::clear(const Blank& blank, const Host& host) {
  rolls_ ? clear_rolled(blank, host) : clear_plain(blank, host);
  if (path_ != "-") remove_if_there(list_beside(path_));
}

void Destination::clear_rolled(const Blank& blank, const Host& host) {
  std::vector<std::int64_t> numbers = rolled();
  if (limit() < 0) remove_if_there(limit_beside(path_));
  // Pipes and devices hold nothing, and are written when their turn comes.
  while (!numbers.empty() && !is_taken(numbers.back())) numbers.pop_back();
  if (numbers.empty()) return;
  if (rule_.keeps()) {
    const std::string last = series_.name(numbers.back());
    refuse_if_locked(last);
    may_cut_ = is_blank(last, blank);
    next_number_ = numbers.back() + (may_cut_ ? 0 : 1);
    if (next_number_ > 0)
      host.info(text("earlier files are kept, so it begins with '", series_.name(next_number_), "'"));
  } else if (rule_.replaces()) {
    replace_rolled(numbers, host);
  }
}

void Destination::replace_rolled(const std::vector<std::int64_t>& numbers, const Host& host) const {
  const std::int64_t count = count_own(numbers);
  std::vector<std::string> own;
  std::vector<std::string> others;
  for (const std::int64_t number : numbers) {
    if (is_taken(number)) (number < count ? own : others).push_back(series_.name(number));
  }
  const auto show = [](const std::vector<std::string>& paths) {
    return paths.size() == 1 ? text("'", paths[0], "'")
                             : text(paths.size(), " files from '", paths[0], "' to '", paths.back(), "'");
  };
  remove_stored(with_sidecars(own));
  if (!own.empty()) host.info(text("removed the earlier ", show(own)));
  if (others.empty()) return;
  host.warn(
      text("left ", show(others), " alone, as no part of an earlier series from '", series_.name(0),
           "'. A pattern for this run's files will match what is left too, and the run fails if it counts up to '",
           others[0], "'; move what is left away, or use another path"));
}

void Destination::clear_plain(const Blank& blank, const Host& host) {
  std::vector<std::string> paths = continued();
  may_cut_ = rule_.replaces() || (rule_.keeps() && paths.empty() && is_blank(path_, blank));
  if (rule_.replaces()) {
    if (is_stored(path_)) refuse_if_locked(path_);
    remove_stored(with_sidecars(paths));
  } else if (rule_.keeps() && !may_cut_) {
    paths.insert(paths.begin(), path_);
    const std::string kept = keep_aside(with_sidecars(paths), host);
    if (!kept.empty() && is_unfinished(path_)) rename_if_free(note_beside(path_), note_beside(kept));
  }
  if (path_ != "-") remove_if_there(note_beside(path_));
}

void Destination::vacate() {
  if (!std::exchange(may_cut_, false)) return;
  std::vector<std::string> targets = with_sidecars({path_});
  std::ranges::transform(targets, targets.begin(), follow_links);
  remove_stored(targets);
}

bool Destination::can_go_on() const { return rolls_ || is_stored(path_); }

/// With no number missing before it, another's file would look to the next run like one of this series.
void Destination::mind_others() const {
  const bool is_reached = !may_cut_ && is_taken(next_number_);
  const std::int64_t other = next_number_ + (is_reached ? 0 : 1);
  if (!is_taken(other)) return;
  if (limit() < 0 || other < limit()) write_line(limit_beside(path_), O_TRUNC, text(other));
  if (!is_reached) return;
  // Before either half of a pair is made.
  const std::vector<std::string> paths = with_sidecars({series_.name(other)});
  fail("something else has made '", is_stored(paths[0]) ? paths[0] : paths.back(),
       "', so it is not replaced; move it away, or use another path");
}

const std::string& Destination::advance() {
  const bool is_first = current_.empty();
  may_cut_ &= is_first;
  if (rolls_) {
    mind_others();
    return current_ = series_.name(next_number_++);
  }
  if (is_first) return current_ = path_;
  do {
    current_ = series_.name(++next_number_);
  } while (std::ranges::any_of(with_sidecars({current_}), exists));
  return current_;
}

void Destination::note_finished(const struct stat& status) const {
  if (!rolls_ && current_ != path_) write_line(list_beside(path_), O_APPEND, list_entry(next_number_, status));
}

File Destination::open_samples(const Host& host) const { return open_output(current_, may_cut_, host); }

WholeFile Destination::open_sidecar(const Host& host) const {
  const std::string meta = SigmfPaths(current_).meta;
  return {open_output(meta, may_cut_, host), meta, syncs()};
}

}  // namespace millrace
