#include "job/consistency.hpp"

#include <random>

#include "job/message.hpp"
#include "plan/file_conflicts.hpp"

namespace millrace {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileUse, path, writes, user, is_pattern, resolved)

namespace {

/// The part of a rank's plan that rank 0 compares with the others'.
struct PlanSummary {
  std::vector<FileUse> files;
  std::string split_stages;  ///< In words: the stages that are split by time, and the streams of their sources.
  std::map<std::string, std::string> lines;  ///< Where the config has each user of a file.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlanSummary, files, split_stages, lines)

PlanSummary summary_of(const Plan& plan, const FileUses& files) {
  PlanSummary summary;
  Strings split_sinks;
  for (const PlannedStage& stage : plan.stages) {
    if (!stage.is_split) continue;
    summary.split_stages += (summary.split_stages.empty() ? "" : ", ") + stage.name;
    if (stage.inputs.empty()) {
      const Stream& stream = plan.edges[stage.outputs[0]].decoded();
      summary.split_stages += text(" of ", stream.frames, " frames of ", stream.dtype, " ", to_string(stream.shape()),
                                   " at ", stream.frame_rate, " Hz");
    }
    if (stage.outputs.empty()) split_sinks.push_back(text("stage '", stage.name, "'"));
  }

  std::map<std::string, Location> lines;
  for (const PlannedStage& stage : plan.stages) lines[text("stage '", stage.name, "'")] = stage.where;
  for (auto [key, use] : files.all) {
    const std::string line = to_string(lines[use.user]);
    // The ranks of a split sink share its file on purpose, so they count as one user.
    if (std::ranges::count(split_sinks, use.user) == 0) use.user += text(" on rank ", plan.rank_info.rank);
    summary.files.push_back(use);
    summary.lines[use.user] = line;
  }
  return summary;
}

void refuse_shared_files(const std::vector<PlanSummary>& summaries) {
  std::vector<const FileUse*> written;
  for (const PlanSummary& summary : summaries) {
    for (const FileUse& use : summary.files) {
      if (use.writes) written.push_back(&use);
    }
  }
  for (const PlanSummary& summary : summaries) {
    for (const FileUse& use : summary.files) {
      try {
        for (const FileUse* other : written) refuse_overlap(use, *other);
      } catch (const std::runtime_error& clash) {
        throw ConfigError(
            {summary.lines.at(use.user)},
            text(use.user, ": ", clash.what(), ", as with ${rank} in its name",
                 summaries[0].split_stages.empty() ? ", or share the work with distribute: time or rank" : ""));
      }
    }
  }
}

/// A node on one line, for comparing and for messages.
std::string flow_text(const Node& node) {
  Strings items;
  for (const Node& item : node.items) items.push_back((item.key.empty() ? "" : item.key + ": ") + flow_text(item));
  return items.empty() ? node.text : "{" + join(items) + "}";
}

/// What the ranks must have in common, a stage to a line.
Strings config_outline(const Config& config) {
  if (!config.engine.splits_time && !config.has_ranks) return {"nothing shared"};
  Strings lines{config.has_ranks ? "stages with a rank" : "distribute: time"};
  for (const StageEntry& stage : config.stages) {
    lines.push_back(text("stage '", stage.name, "' (", stage.type, stage.from ? " from " + join(*stage.from) : "", ") ",
                         config.has_ranks ? text("on rank ", stage.rank) : "with " + flow_text(stage.params)));
  }
  for (const Include& include : config.includes) {
    const StageEntry& entry = include.entry;
    lines.push_back(text("include '", entry.name, "'", entry.from ? " from " + join(*entry.from) : ""));
  }
  lines.emplace_back("no more stages");
  return lines;
}

}  // namespace

void check_configs_match(Job& job, const Config& config) {
  job.decide_on_root(encode(config_outline(config)), [&](const Strings& messages) {
    const auto first = decode<Strings>(messages[0]);
    for (std::size_t rank = 1; rank < messages.size(); ++rank) {
      const auto other = decode<Strings>(messages[rank]);
      const auto [ours, theirs] = std::ranges::mismatch(first, other);
      if (ours == first.end() || theirs == other.end()) continue;
      const auto stage = ours - first.begin() - 1;
      throw ConfigError(
          stage >= 0 && stage < std::ssize(config.stages) ? config.stages[stage].params.where : Location{},
          text("ranks that share a graph must agree on it, but rank 0 has ", *ours, " where rank ", rank, " has ",
               *theirs));
    }
    return "";
  });
}

std::uint64_t check_plans_match(Job& job, const Plan& plan, const FileUses& files) {
  return decode<std::uint64_t>(job.decide_on_root(encode(summary_of(plan, files)), [](const Strings& messages) {
    std::vector<PlanSummary> summaries;
    for (const std::string& message : messages) {
      summaries.push_back(decode<PlanSummary>(message));
      if (summaries.back().split_stages == summaries[0].split_stages) continue;
      throw ConfigError(text("distribute: time needs the same recording on every rank, but rank 0 has ",
                             summaries[0].split_stages, " and rank ", summaries.size() - 1, " has ",
                             summaries.back().split_stages));
    }
    refuse_shared_files(summaries);
    std::random_device random;
    return encode(std::uint64_t{random()} << 32U | random());
  }));
}

}  // namespace millrace
