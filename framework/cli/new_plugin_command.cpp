#include "cli/new_plugin_command.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <millrace/stage/error.hpp>

#include "config/problem.hpp"
#include "registry/registry.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

bool is_name_character(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '-'; }

std::string stage_name(const fs::path& folder) {
  std::string name = lower_case(folder.filename().string());
  std::ranges::replace_if(name, [](char c) { return c == ' ' || c == '.'; }, '_');
  if (name.empty() || name[0] == '-' || name.size() >= sizeof mr_listing::name ||
      !std::ranges::all_of(name, is_name_character)) {
    throw ConfigError(text("the stage is named after the folder, and '", folder.filename().string(),
                           "' will not do; use up to 63 of a-z, 0-9, _ and -"));
  }
  if (Registry({library_dir() + "/plugins"}).offers(name) != 0)
    throw ConfigError(text("Millrace has a stage named ", name, " already; choose another name for the folder"));
  return name;
}

std::string shell_quoted(const std::string& path) {
  const bool is_safe =
      std::ranges::all_of(lower_case(path), [](char c) { return is_name_character(c) || c == '/' || c == '.'; });
  return is_safe ? path : "'" + boost::replace_all_copy(path, "'", "'\\''") + "'";
}

}  // namespace

std::string write_plugin_project(const std::string& folder) {
  const std::vector<std::pair<const char*, const char*>> files{
#include "plugin_template.inc"
  };
  const fs::path place = (fs::absolute(folder) / "").lexically_normal().parent_path();
  const std::string name = stage_name(place);
  std::error_code error;
  const auto is_shown = [](const fs::directory_entry& entry) {
    return !entry.path().filename().string().starts_with('.');
  };
  if (fs::exists(place, error) &&
      (!fs::is_directory(place) || std::ranges::any_of(fs::directory_iterator(place), is_shown)))
    throw ConfigError(text("'", folder, "' is there already, and is not an empty folder"));
  fs::create_directories(place, error);
  if (error) fail("cannot make the folder '", folder, "': ", error.message());

  const std::string prefix = fs::path(library_dir()).parent_path().parent_path();
  for (const auto& [file, content] : files) {
    std::ofstream out(place / file);
    out << boost::replace_all_copy(boost::replace_all_copy(std::string(content), "stage_name", name),
                                   "[=[millrace_prefix]=]", "[=[" + prefix + "]=]");
    out.close();
    if (!out) fail("cannot write '", (place / file).string(), "': ", std::strerror(errno));
  }
  return text("Wrote the stage ", name, ". To build, test and run it:\n\n  cd ", shell_quoted(folder),
              "\n  cmake -S . -B build && cmake --build build\n  ctest --test-dir build\n"
              "  pipeline config.yaml --plugin-dir build\n");
}

}  // namespace millrace
