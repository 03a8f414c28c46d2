#include "config/install_dirs.hpp"

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

std::filesystem::path install_prefix() {
  // This code is in bin/pipeline or in lib/libmillrace.so. Unlike dladdr, the map gives an absolute path for either.
  static const std::filesystem::path folder = [] {
    const auto here = reinterpret_cast<std::uintptr_t>(&install_prefix);
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      char* dash = nullptr;
      const std::size_t path = line.find('/');
      if (std::strtoull(line.c_str(), &dash, 16) <= here && here < std::strtoull(dash + 1, nullptr, 16) &&
          path != std::string::npos)
        return std::filesystem::path(line.substr(path)).parent_path().parent_path();
    }
    fail("cannot find where Millrace is installed, since /proc/self/maps does not say");
  }();
  return folder;
}

}  // namespace

std::string library_dir() { return install_prefix() / "lib/millrace"; }

std::string shipped_configs_dir() { return install_prefix() / "share/millrace/configs"; }

}  // namespace millrace
