// Finds plugins on the search path, and loads them.
#pragma once

#include <millrace/plugin.h>

#include <map>
#include <string>
#include <vector>

#include "config/install_dirs.hpp"
#include "config/strings.hpp"
#include "registry/listing.hpp"

namespace millrace {

/// `first`, then MILLRACE_PLUGIN_PATH, then `from_config`, then the shipped stages.
Strings plugin_search_path(const Strings& first, const Strings& from_config);

/// Knows which library has which stage type, and loads one only when asked for its code.
class Registry {
 public:
  /// The first folder that has a type owns it.
  explicit Registry(const Strings& folders);

  /// Offers a type whose code is already in the process. It must outlive the stages made from it.
  void add(const mr_stage_type* type);

  /// The name under which a plugin's type can still be loaded, if add() has put a program's own type in its place.
  std::string plugin_type(const std::string& type) const;

  /// Those that a config may name.
  Strings types() const;
  /// The type's mr_listing.offers over all its libraries; 0 if there is no such type.
  std::uint32_t offers(const std::string& type) const;
  bool is_shipped(const std::string& type) const;
  /// The type that has an MR_COPIES_* flag, or MR_SPILLS. Throws if there is none.
  std::string type_with(std::uint32_t flag) const;
  /// `code` is MR_CPU or MR_CUDA. Throws, with the reason, if that code cannot be had.
  const mr_stage_type* load(const std::string& type, std::uint32_t code) const;
  /// Libraries in the folders that are not plugins, each with the reason.
  const Strings& skipped() const { return skipped_; }

 private:
  struct Entry {
    Listing listing;
    std::string library;
    const mr_stage_type* in_process = nullptr;
  };

  void scan(const std::string& folder);
  std::string explain_unknown(const std::string& type) const;

  std::map<std::string, std::vector<Entry>> entries_;
  Strings skipped_;
};

}  // namespace millrace
