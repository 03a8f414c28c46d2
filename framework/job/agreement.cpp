#include "job/agreement.hpp"

#include <random>
#include <set>

#include "job/packing.hpp"
#include "plan/files.hpp"

namespace millrace {

auto fields(FileUse& use) { return std::tie(use.path, use.writes, use.user, use.is_pattern, use.resolved); }

namespace {

struct Intent {
  std::vector<FileUse> files;
  std::string shared;  ///< The stages that it splits, and the streams of their sources.
};
auto fields(Intent& intent) { return std::tie(intent.files, intent.shared); }

Intent intent_of(const Plan& plan) {
  Intent intent;
  Words parts;
  for (const PlannedStage& stage : plan.stages) {
    if (!stage.is_split) continue;
    intent.shared += (intent.shared.empty() ? "" : ", ") + stage.name;
    if (stage.inputs.empty()) intent.shared += text(" of ", plan.edges[stage.outputs[0]].stream.frames, " frames");
    if (stage.outputs.empty()) parts.push_back(text("stage '", stage.name, "'"));
  }
  std::set<std::string> outputs;
  for (auto [key, use] : plan.files) {
    // The parts of a sink know of each other.
    if (std::ranges::count(parts, use.user) > 0) {
      outputs.insert(use.path);
    } else {
      use.user += text(" on rank ", plan.seat.rank);
    }
    intent.files.push_back(use);
  }
  for (const std::string& path : outputs) intent.shared += text(" into '", path, "'");
  return intent;
}

void refuse_clashes(const std::vector<Intent>& intents) {
  std::vector<const FileUse*> written;
  for (const Intent& intent : intents) {
    for (const FileUse& use : intent.files) {
      if (use.writes) written.push_back(&use);
    }
  }
  for (const Intent& intent : intents) {
    for (const FileUse& use : intent.files) {
      try {
        for (const FileUse* other : written) refuse_overlap(use, *other);
      } catch (const std::runtime_error& clash) {
        throw ConfigError(text(use.user, ": ", clash.what(),
                               ", as with ${rank} in its name, or share the work with distribute: time or rank"));
      }
    }
  }
}

}  // namespace

std::uint64_t agree_on_plans(Job& job, const Plan& plan) {
  return unpacked<std::uint64_t>(job.confer(packed(intent_of(plan)), [](const std::vector<std::string>& messages) {
    std::vector<Intent> intents;
    for (const std::string& message : messages) {
      intents.push_back(unpacked<Intent>(message));
      if (intents.back().shared == intents[0].shared) continue;
      throw ConfigError(text("distribute: time needs the same recording and outputs on every rank, but rank 0 has ",
                             intents[0].shared, " and rank ", intents.size() - 1, " has ", intents.back().shared));
    }
    refuse_clashes(intents);
    std::random_device random;
    return packed(std::uint64_t{random()} << 32U | random());
  }));
}

}  // namespace millrace
