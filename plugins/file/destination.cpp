#include "file/destination.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <functional>
#include <utility>

#include "formats/sigmf.hpp"
#include "io/output_path.hpp"

namespace millrace {
namespace {

/// A longer number is more likely a date or a time of day, unless the series has counted up to it.
constexpr std::int64_t max_lone_number = 99'999;

std::string list_beside(const std::string& path) { return hidden_beside(path, ".continued"); }
std::string note_beside(const std::string& path) { return hidden_beside(path, ".unfinished"); }

bool exists(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

void remove_if_there(const std::string& path) {
  if (exists(path)) remove_file(path);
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

/// The files in which an earlier run went on.
std::vector<std::string> Destination::continued() const {
  std::vector<std::string> paths;
  if (path_ == "-" || !exists(list_beside(path_))) return paths;
  std::ifstream list(list_beside(path_));
  list.imbue(std::locale::classic());
  for (std::int64_t number = 0; list >> number;) {
    if (number > 0 && is_stored(series_.name(number))) paths.push_back(series_.name(number));
  }
  return paths;
}

void Destination::claim(Setup& setup) {
  rule_.configure(setup);
  std::vector<std::string> paths{path_};
  if (rolls_) {
    for (const std::string& pattern : with_sidecars({series_.pattern()})) setup.writes_any(pattern);
    std::vector<std::int64_t> numbers = rolled();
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
  // Pipes and devices hold nothing, and are written when their turn comes.
  while (!numbers.empty() && std::ranges::none_of(with_sidecars({series_.name(numbers.back())}), is_stored))
    numbers.pop_back();
  if (numbers.empty()) return;
  if (rule_.keeps()) {
    const std::string last = series_.name(numbers.back());
    refuse_if_locked(last);
    may_cut_ = is_blank(last, blank);
    next_number_ = numbers.back() + (may_cut_ ? 0 : 1);
    if (next_number_ > 0)
      host.info(text("earlier files are kept, so it begins with '", series_.name(next_number_), "'"));
  } else if (rule_.replaces()) {
    std::vector<std::string> paths;
    std::int64_t highest = max_lone_number;
    for (const std::int64_t number : numbers) {
      if (number == highest + 1) ++highest;
      if (number <= highest) paths.push_back(series_.name(number));
    }
    remove_stored(with_sidecars(paths));
  }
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

const std::string& Destination::advance() {
  const bool is_first = current_.empty();
  may_cut_ &= is_first;
  if (rolls_) return current_ = series_.name(next_number_++);
  if (is_first) return current_ = path_;
  do {
    current_ = series_.name(++next_number_);
  } while (std::ranges::any_of(with_sidecars({current_}), exists));
  File list(list_beside(path_), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW);
  const std::string line = text(next_number_, '\n');
  std::int64_t written = 0;
  list.write(line.data(), std::ssize(line), written);
  list.close();
  return current_;
}

File Destination::open_samples(const Host& host) const { return open_output(current_, may_cut_, host); }

WholeFile Destination::open_sidecar(const Host& host) const {
  const std::string meta = SigmfPaths(current_).meta;
  return {open_output(meta, may_cut_, host), meta, syncs()};
}

}  // namespace millrace
