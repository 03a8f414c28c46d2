#include "registry/registry.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <millrace/stage/error.hpp>
#include <mutex>
#include <set>

#include "registry/sized_struct.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

std::string hidden(const std::string& type) { return "plugin:" + type; }

void check_abi(const std::string& library, std::uint32_t abi) {
  if (abi > MR_ABI) {
    fail(library, " was built for plugin ABI ", abi, ", newer than this Millrace's ", MR_ABI,
         "; upgrade Millrace, or rebuild the plugin against this version");
  }
}

std::uint32_t code_of(const mr_stage_type* theirs) {
  const mr_stage_type type = read_sized(theirs);
  return (type.process_cpu != nullptr ? MR_CPU : 0) | (type.process_cuda != nullptr ? MR_CUDA : 0);
}

const mr_stage_type* open_type(const std::string& library, const std::string& name, std::uint32_t code) {
  // The loader has a lock of its own, but ThreadSanitizer cannot see that one.
  static std::recursive_mutex loading;
  const std::scoped_lock lock(loading);
  // Never closed: a library may have left threads or exit handlers behind.
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail("cannot load ", library, ": ", dlerror());
  const auto types = reinterpret_cast<decltype(&millrace_plugin)>(dlsym(handle, "millrace_plugin"));
  if (types == nullptr) fail(library, " is not a Millrace plugin: it does not export millrace_plugin");
  for (std::uint32_t i = 0; const mr_stage_type* type = types(i); ++i) {
    check_abi(library, type->abi);
    if ((code_of(type) & code) != 0 && type->name != nullptr && lower_case(type->name) == name) return type;
  }
  fail(library, " lists '", name, "', but its millrace_plugin does not return that code");
}

}  // namespace

Strings plugin_search_path(const Strings& first, const Strings& from_config) {
  const char* variable = std::getenv("MILLRACE_PLUGIN_PATH");
  Strings folders = first;
  for (const Strings& more :
       {split(variable != nullptr ? variable : "", ':'), from_config, {library_dir() + "/plugins"}}) {
    folders.insert(folders.end(), more.begin(), more.end());
  }
  return folders;
}

Registry::Registry(const Strings& folders) {
  for (const std::string& folder : folders) scan(folder);
}

void Registry::scan(const std::string& folder) {
  std::error_code error;
  std::set<fs::path> libraries;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, error)) {
    if (file.path().extension() == ".so" && file.is_regular_file(error)) libraries.insert(fs::canonical(file, error));
  }
  std::map<std::string, std::vector<Entry>> found;
  for (const fs::path& library : libraries) {
    try {
      for (const Listing& listing : read_listings(library))
        found[lower_case(listing.type)].push_back({listing, library});
    } catch (const std::runtime_error& reason) {
      skipped_.push_back(library.string() + " " + reason.what());
    }
  }
  entries_.merge(found);
}

std::string Registry::plugin_type(const std::string& type) const {
  return entries_.contains(hidden(type)) ? hidden(type) : type;
}

void Registry::add(const mr_stage_type* type) {
  if (auto plugin = entries_.extract(lower_case(type->name))) {
    for (Entry& entry : plugin.mapped()) entry.listing.offers |= MR_INTERNAL;
    entries_[hidden(plugin.key())] = plugin.mapped();
  }
  entries_[lower_case(type->name)] = {{{type->name, code_of(type), type->abi}, "the program's own stage", type}};
}

Strings Registry::types() const {
  Strings names;
  for (const auto& entry : entries_) {
    if ((offers(entry.first) & MR_INTERNAL) == 0) names.push_back(entry.first);
  }
  return names;
}

std::uint32_t Registry::offers(const std::string& type) const {
  std::uint32_t all = 0;
  if (const auto found = entries_.find(type); found != entries_.end()) {
    for (const Entry& entry : found->second) all |= entry.listing.offers;
  }
  return all;
}

bool Registry::is_shipped(const std::string& type) const {
  const auto found = entries_.find(type);
  return found != entries_.end() && found->second.front().library.starts_with(library_dir() + "/plugins/");
}

std::string Registry::type_with(std::uint32_t flag) const {
  for (const auto& entry : entries_) {
    if ((offers(entry.first) & flag) != 0) return entry.first;
  }
  if (flag == MR_SPILLS) fail("no plugin drops blocks");
  fail("no plugin copies data ", flag == MR_COPIES_TO_GPU ? "to" : "from", " the GPU");
}

std::string Registry::explain_unknown(const std::string& type) const {
  std::string message = text("unknown stage type '", type, "'");
  if (entries_.empty()) return text(message, "; no plugins were found in ", library_dir(), "/plugins");
  const std::string nearest = suggest(type, types());
  message += nearest.ends_with('?') ? nearest
                                    : "; 'pipeline stages' lists the types, and --plugin-dir adds a folder of plugins";
  for (const std::string& reason : skipped_) message += "; " + reason;
  return message;
}

const mr_stage_type* Registry::load(const std::string& type, std::uint32_t code) const {
  const auto found = entries_.find(type);
  if (found == entries_.end()) fail(explain_unknown(type));
  const Entry* chosen = nullptr;
  for (const Entry& entry : found->second) {
    check_abi(entry.library, entry.listing.abi);
    if ((entry.listing.offers & code) == 0) continue;
    if (chosen != nullptr) fail("both ", chosen->library, " and ", entry.library, " offer '", type, "'; remove one");
    chosen = &entry;
  }
  if (chosen == nullptr) fail(type, code == MR_CPU ? " has no CPU code, so it needs the GPU" : " has no GPU code");
  return chosen->in_process != nullptr ? chosen->in_process
                                       : open_type(chosen->library, lower_case(chosen->listing.type), code);
}

}  // namespace millrace
