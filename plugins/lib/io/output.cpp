#include "lib/io/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "lib/io/names.hpp"
#include "lib/io/output_path.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t max_blank_bytes = 1 << 20;

std::string without_ending(const std::string& path) {
  return path.substr(0, path.size() - fs::path(path).extension().string().size());
}

/// The tag goes after the `stem` that the files of an output share, so that they still belong together.
std::string kept_name(const std::string& path, const std::string& stem, std::int64_t number) {
  std::string name = follow_links(path);
  return name.insert((name == path ? stem : without_ending(name)).size(), text("-kept", number));
}

/// All of them or none.
bool rename_together(const std::vector<std::pair<std::string, std::string>>& moves) {
  std::size_t done = 0;
  const auto undo = [&] {
    while (done-- > 0) rename_if_free(moves[done].second, moves[done].first);
  };
  try {
    while (done < moves.size() && rename_if_free(moves[done].first, moves[done].second)) ++done;
  } catch (const std::exception&) {
    undo();
    throw;
  }
  if (done == moves.size()) return true;
  undo();
  return false;
}

}  // namespace

bool is_blank(const std::string& path, const Blank& blank) {
  if (!is_stored(path) || access(path.c_str(), W_OK) != 0) return false;
  const auto bytes = static_cast<std::int64_t>(fs::file_size(path));
  if (bytes == 0) return true;
  if (!blank || bytes > max_blank_bytes || access(path.c_str(), R_OK) != 0) return false;
  const std::string expected = blank();
  std::string found(expected.size(), '\0');
  return bytes == std::ssize(expected) && File(path, O_RDONLY).read_at(found.data(), bytes, 0) == bytes &&
         found == expected;
}

std::string keep_aside(const std::vector<std::string>& paths, const Host& host) {
  const auto stored = std::ranges::count_if(paths, is_stored);
  if (stored == 0) return {};
  for (const std::string& path : paths) {
    if (is_stored(path)) refuse_if_locked(path);
  }
  const std::string stem = without_ending(paths[0]);
  for (std::int64_t number = 1;; ++number) {
    std::vector<std::pair<std::string, std::string>> moves;
    // The name of a file that is missing must be free too, or half of a pair would get another's half.
    const bool is_free = std::ranges::all_of(paths, [&](const std::string& path) {
      const std::string target = follow_links(path);
      if (target.empty()) return true;
      const std::string name = kept_name(path, stem, number);
      if (is_stored(path)) moves.emplace_back(target, name);
      std::error_code ignored;
      return !fs::exists(fs::symlink_status(name, ignored));
    });
    if (!is_free || !rename_together(moves)) continue;
    if (moves.empty()) return {};
    host.info(text("the earlier '", moves[0].first, "' is kept as '", moves[0].second, "'",
                   stored == 1   ? ""
                   : stored == 2 ? text(", with '", moves.back().second, "'")
                                 : text(", with the files up to '", moves.back().second, "'")));
    return moves[0].second;
  }
}

void OutputRule::describe(Description& stage) {
  stage
      .param("if_exists", if_exists_,
             "What to do with an earlier output. keep renames it, or goes on from the next number of rolled files; "
             "replace also removes an earlier run's rolled files. If not given, keep for a stream that cannot be read "
             "again, such "
             "as a socket's or a pipe's, and otherwise replace.")
      .choices("keep|replace|fail");
  stage.param("sync", syncs_,
              "Have the data put on the disk every few seconds, and wait for that at the end. Without it, some disk "
              "errors go unseen, and a power cut may leave a file empty.");
}

void OutputRule::configure(const Setup& setup) {
  if (!if_exists_) if_exists_ = setup.input().is_live ? "keep" : "replace";
}

void OutputRule::claim(const std::string& path, Setup& setup) {
  configure(setup);
  setup.writes_file(path == "-" ? "/dev/stdout" : path);
  if (path == "-") return;
  std::error_code error;
  const bool exists = fs::exists(path, error);
  if (exists && if_exists_ == "fail") throw ParamError("path", "'", path, "' exists, and if_exists is fail");
  if (fs::is_directory(path, error)) throw ParamError("path", "'", path, "' is a folder");
  const bool is_renamed = keeps() && is_stored(path) && !is_blank(path, {});
  const std::string needed = exists && !is_renamed ? path : split_path(follow_links(path)).first + ".";
  if (access(needed.c_str(), W_OK) == 0) return;
  const std::string reason = errno == ENOENT ? "its folder does not exist" : std::generic_category().message(errno);
  if (is_renamed) {
    throw ParamError("path", "cannot rename the earlier '", path, "' to keep it: ", reason,
                     "; move it away, or set if_exists: replace");
  }
  throw ParamError("path", "cannot write '", path, "': ", reason);
}

File OutputRule::create(const std::string& path, const Host& host, const Blank& blank) const {
  const bool may_cut = replaces() || (keeps() && is_blank(path, blank));
  if (keeps() && !may_cut) keep_aside({path}, host);
  return open_output(path, may_cut, host);
}

}  // namespace millrace
