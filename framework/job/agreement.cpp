#include "job/agreement.hpp"

#include <random>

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
  Strings parts;
  for (const PlannedStage& stage : plan.stages) {
    if (!stage.is_split) continue;
    intent.shared += (intent.shared.empty() ? "" : ", ") + stage.name;
    if (stage.inputs.empty()) {
      const Stream& stream = plan.edges[stage.outputs[0]].decoded();
      intent.shared += text(" of ", stream.frames, " frames of ", stream.dtype, " ", to_string(stream.shape()), " at ",
                            stream.frame_rate, " Hz");
    }
    if (stage.outputs.empty()) parts.push_back(text("stage '", stage.name, "'"));
  }

  for (auto [key, use] : plan.files) {
    // The parts of a sink know of each other.
    if (std::ranges::count(parts, use.user) == 0) use.user += text(" on rank ", plan.seat.rank);
    intent.files.push_back(use);
  }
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
        throw ConfigError(text(use.user, ": ", clash.what(), ", as with ${rank} in its name",
                               intents[0].shared.empty() ? ", or share the work with distribute: time or rank" : ""));
      }
    }
  }
}

std::string written_out(const Node& node) {
  Strings items;
  for (const Node& item : node.items) items.push_back((item.key.empty() ? "" : item.key + ": ") + written_out(item));
  return items.empty() ? node.text : "{" + join(items) + "}";
}

/// What the ranks must have in common, a stage to a line.
Strings outline(const Config& config) {
  if (!config.engine.splits_time && !config.has_ranks) return {"nothing shared"};
  Strings lines{config.has_ranks ? "stages with a rank" : "distribute: time"};
  for (const StageEntry& stage : config.stages) {
    lines.push_back(text("stage '", stage.name, "' (", stage.type, stage.from ? " from " + join(*stage.from) : "", ") ",
                         config.has_ranks ? text("on rank ", stage.rank) : "with " + written_out(stage.params)));
  }
  lines.emplace_back("no more stages");
  return lines;
}

}  // namespace

void agree_on_configs(Job& job, const Config& config) {
  job.confer(packed(outline(config)), [](const std::vector<std::string>& messages) {
    const auto first = unpacked<Strings>(messages[0]);
    for (std::size_t rank = 1; rank < messages.size(); ++rank) {
      const auto other = unpacked<Strings>(messages[rank]);
      if (const auto [ours, theirs] = std::ranges::mismatch(first, other); ours != first.end() && theirs != other.end())
        throw ConfigError(text("ranks that share a graph must agree on it, but rank 0 has ", *ours, " where rank ",
                               rank, " has ", *theirs));
    }
    return "";
  });
}

std::uint64_t agree_on_plans(Job& job, const Plan& plan) {
  return unpacked<std::uint64_t>(job.confer(packed(intent_of(plan)), [](const std::vector<std::string>& messages) {
    std::vector<Intent> intents;
    for (const std::string& message : messages) {
      intents.push_back(unpacked<Intent>(message));
      if (intents.back().shared == intents[0].shared) continue;
      throw ConfigError(text("distribute: time needs the same recording on every rank, but rank 0 has ",
                             intents[0].shared, " and rank ", intents.size() - 1, " has ", intents.back().shared));
    }
    refuse_clashes(intents);
    std::random_device random;
    return packed(std::uint64_t{random()} << 32U | random());
  }));
}

}  // namespace millrace
