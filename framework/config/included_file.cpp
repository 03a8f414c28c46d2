#include "config/included_file.hpp"

#include <algorithm>
#include <filesystem>
#include <millrace/stage/error.hpp>

#include "config/config_file.hpp"
#include "config/install_dirs.hpp"
#include "config/parameters.hpp"
#include "config/sections.hpp"
#include "config/yaml_parser.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_include_depth = 64;

/// A config that came as text, or down a pipe, has only the working directory.
fs::path folder_of(const std::string& config) {
  std::error_code ignored;
  return fs::is_regular_file(config, ignored) ? fs::path(config).parent_path() : fs::path();
}

std::string suggest_config(const fs::path& missing, const fs::path& shipped) {
  Strings names;
  for (const fs::path& folder : {fs::absolute(missing).parent_path(), shipped}) {
    std::error_code ignored;
    for (const fs::directory_entry& file : fs::directory_iterator(folder, ignored)) {
      if (file.path().extension() == ".yaml" || file.path().extension() == ".yml")
        names.push_back(file.path().filename());
    }
  }
  const std::string nearest = suggest(missing.filename().replace_extension(".yaml").string(), names);
  return nearest.ends_with('?') ? nearest : "";
}

std::string find_included_file(const std::string& name, const std::string& including) {
  const fs::path written = expand_home(name);
  const fs::path beside = folder_of(including) / written;
  std::error_code ignored;
  // A dead link, or a folder that cannot be searched, must not quietly bring in the shipped file of that name.
  if (fs::symlink_status(beside, ignored).type() != fs::file_type::not_found) return beside;
  if (written.is_absolute()) fail("there is no '", beside.string(), "' to include");
  const fs::path shipped = shipped_configs_dir();
  if (fs::exists(shipped / written, ignored)) return shipped / written;
  fail("there is no '", beside.string(), "' to include, nor a shipped config of that name",
       suggest_config(beside, shipped));
}

void check_includable(const std::string& path, const Strings& including) {
  std::error_code error;
  if (!fs::is_regular_file(path, error))
    fail("cannot include '", path, "': ", error ? error.message() : "it is not a regular file");
  const auto same =
      std::ranges::find_if(including, [&](const std::string& outer) { return fs::equivalent(outer, path, error); });
  if (same != including.end()) {
    fail("the includes go round in a circle: ", join({same, including.end()}, " includes "), " includes ", path,
         *same == path ? "" : ", which is the same file");
  }
  if (including.size() > max_include_depth) fail("includes are nested more than ", max_include_depth, " deep");
}

}  // namespace

IncludedFile read_included_file(const std::string& name, const Location& where, const Strings& including,
                                Problems& problems) {
  IncludedFile file;
  try {
    file.path = find_included_file(name, including.back());
    check_includable(file.path, including);
  } catch (const std::runtime_error& cause) {
    problems.add(where, cause.what());
    problems.raise();
  }
  const Location origin{file.path, 0, 0, std::make_shared<const Location>(where)};
  Node root = parse_yaml_file(read_config_file(file.path, origin.included_at), origin);
  if (root.kind != Node::Kind::map) throw ConfigError(root.where, "a config is a YAML map with a 'stages:' list in it");
  file.vars = take_map(root, "vars", problems);
  file.plugin_dirs = root.take("plugin_dirs");
  file.schedule = root.take("schedule");
  file.stages = root.take("stages");
  if (const Node engine = root.take("engine"); !engine.key.empty())
    problems.add(
        engine.where,
        "'engine' holds for the whole run, so an included file cannot set it; move it to the config that is run");
  refuse_other_keys(root, {"vars", "plugin_dirs", "stages", "schedule"}, problems);
  require_stages(file.stages, root, problems);
  return file;
}

}  // namespace millrace
