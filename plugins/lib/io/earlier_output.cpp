#include "lib/io/earlier_output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "lib/io/file_names.hpp"
#include "lib/io/output_path.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t max_blank_bytes = 1 << 20;

/// The tag goes after the `stem` that the files of an output share, so that they still belong together.
std::string kept_name(const std::string& path, const std::string& stem, std::int64_t number) {
  std::string name = follow_links(path);
  return name.insert((name == path ? stem : without_extension(name)).size(), text("-kept", number));
}

/// Renames all of the files or none. Returns false if one of the new names is taken.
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

bool is_empty_output(const std::string& path, const EmptyOutput& blank) {
  if (!is_named_file(path) || access(path.c_str(), W_OK) != 0) return false;
  const auto bytes = static_cast<std::int64_t>(fs::file_size(path));
  if (bytes == 0) return true;
  if (!blank || bytes > max_blank_bytes || access(path.c_str(), R_OK) != 0) return false;
  const std::string expected = blank();
  std::string found(expected.size(), '\0');
  return bytes == std::ssize(expected) && File(path, O_RDONLY).read_at(found.data(), bytes, 0) == bytes &&
         found == expected;
}

std::string keep_earlier_output(const std::vector<std::string>& paths, const Host& host) {
  const auto stored = std::ranges::count_if(paths, is_named_file);
  if (stored == 0) return {};
  for (const std::string& path : paths) {
    if (is_named_file(path)) refuse_if_locked(path);
  }
  const std::string stem = without_extension(paths[0]);
  for (std::int64_t number = 1;; ++number) {
    std::vector<std::pair<std::string, std::string>> moves;
    // The name of a file that is missing must be free too, or half of a pair would get another's half.
    const bool is_free = std::ranges::all_of(paths, [&](const std::string& path) {
      const std::string target = follow_links(path);
      if (target.empty()) return true;
      const std::string name = kept_name(path, stem, number);
      if (is_named_file(path)) moves.emplace_back(target, name);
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

}  // namespace millrace
