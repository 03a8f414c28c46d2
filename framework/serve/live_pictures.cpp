#include "serve/live_pictures.hpp"

#include <sys/stat.h>

#include <boost/algorithm/string/predicate.hpp>
#include <fstream>
#include <sstream>

namespace millrace {

std::string LivePictures::Picture::version() const {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return {};
  const std::string now = text(status.st_mtim.tv_sec, ".", status.st_mtim.tv_nsec);
  return now == earlier_version ? "" : now;
}

LivePictures::LivePictures(const Plan& plan) {
  for (const auto& [key, use] : plan.files.all) {
    if (!use.writes || use.is_pattern || !boost::iends_with(use.path, ".png")) continue;
    const auto stage = std::ranges::find(plan.stages, use.stage, &PlannedStage::name);
    if (stage == plan.stages.end()) continue;
    Picture picture{use.resolved, ""};
    picture.earlier_version = picture.version();
    pictures_[static_cast<int>(stage - plan.stages.begin())] = std::move(picture);
  }
}

std::map<int, std::string> LivePictures::versions() const {
  std::map<int, std::string> all;
  for (const auto& [stage, picture] : pictures_) {
    if (std::string version = picture.version(); !version.empty()) all[stage] = std::move(version);
  }
  return all;
}

std::optional<std::string> LivePictures::read(int stage) const {
  const auto found = pictures_.find(stage);
  if (found == pictures_.end() || found->second.version().empty()) return {};
  std::ostringstream bytes;
  bytes << std::ifstream(found->second.path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

}  // namespace millrace
