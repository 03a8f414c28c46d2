#include "report/run_limit.hpp"

#include <fmt/core.h>

#include "report/folders_advice.hpp"
#include "report/units.hpp"

namespace millrace {
namespace {

/// A shorter run gives too few samples.
constexpr double min_sampled_s = 0.5;
/// The shares from which something counts as most of the time, and as all of it.
constexpr double mostly = 0.6;
constexpr double fully = 0.85;

/// A source or a sink, and all that is known of it.
struct Suspect {
  const RunActivity& run;
  const StageActivity& seen;
  const StageStatistics& stage;
  double in_blocks;  ///< The share of the run that it spent in its blocks, at work or waiting.

  bool is_source() const { return stage.from.empty(); }
  /// How many the run may use.
  double cores() const {
    return run.cores.quota > 0 ? std::min<double>(run.cores.quota, run.cores.allowed) : run.cores.allowed;
  }
  std::string name() const { return "'" + stage.name + "'"; }
};

std::string faster_disk_advice(const StageActivity& seen) {
  if (!seen.offers_folders) return "Write to a faster disk";
  return seen.has_folders ? "Add a folder on another disk to `folders`"
                          : text("Write to a faster disk, or ", folders_on_disks_advice);
}

RunLimit limit_by_sync(const Suspect& sink, const std::string& finding) {
  return {"sync",
          text(finding, ". ", faster_disk_advice(sink.seen),
               sink.seen.offers_sync ? "; `sync: false` skips the wait, but a power cut may then lose data." : ".")};
}

std::optional<RunLimit> limit_by_disk(const Suspect& end) {
  const double waiting = end.seen.states[ThreadState::disk];
  // Copying takes part of the time even where the disk sets the pace. But short waits cost nothing if other threads
  // keep the cores busy meanwhile.
  const bool has_idle_cores =
      end.run.cores_used < fully * end.cores() && end.run.cores_busy < fully * end.run.cores.allowed;
  if (waiting < (has_idle_cores ? mostly / 2 : mostly) || waiting + end.seen.states[ThreadState::running] < mostly)
    return {};
  const double rate = end.is_source() ? end.run.disk_read_bytes_per_s : end.run.disk_write_bytes_per_s;
  // A wait for a lock in the kernel looks the same, so the disk must have had its part of the bytes.
  if (rate * end.run.seconds < 0.1 * static_cast<double>(end.stage.bytes())) return {};
  const std::string finding =
      fmt::format("{} spent {:.0f}% of its time waiting for the disk, {} at {}. ", end.name(), 100 * waiting,
                  end.is_source() ? "reading" : "writing", with_prefix(rate, "B/s", 3));
  if (!end.is_source()) return RunLimit{"disk_write", text(finding, faster_disk_advice(end.seen), ".")};
  // The stage may have asked for too little at a time to get all that the disk can give.
  const std::string folder = end.seen.folder.empty() ? "DIR" : end.seen.folder;
  return RunLimit{"disk_read", text(finding, "If `pipeline probe --folder ", folder,
                                    "` reads no faster there, it needs a faster disk.")};
}

RunLimit limit_from_outside(const Suspect& end) {
  if (!end.seen.pipe.empty()) {
    return {"pipe", text(end.name(), " mostly waited for the program that ", end.is_source() ? "writes" : "reads",
                         " the pipe '", end.seen.pipe, "'. That program sets the pace, not the pipeline.")};
  }
  // A live source may sleep to let its input gather, so a sleep does not show that it is paced.
  if (end.is_source())
    return {"input", text(end.name(), " mostly waited for its next frames, as a live or paced source does.")};
  if (end.seen.states[ThreadState::timer] > end.seen.states[ThreadState::peer])
    return {"paced", text(end.name(), " mostly slept, as a sink does that keeps to a set rate.")};
  return {"receiver", text(end.name(),
                           " mostly waited for its output to be taken. The receiver sets the pace, not "
                           "the pipeline.")};
}

RunLimit limit_by_own_threads(const Suspect& end) {
  const StageActivity& seen = end.seen;
  const bool writes_files = !end.is_source() && !seen.folder.empty() && seen.kernel_share >= mostly;
  if (writes_files && seen.has_folders) {
    return {"files", text(end.name(),
                          " kept a core busy with each file that it writes. Add more `folders`, which may "
                          "be on the same disk, to write more files at once.")};
  }
  if (writes_files && seen.busy_threads == 1) {
    return {"files", text(end.name(), " writes one file at a time with one thread, which kept a core busy. ",
                          seen.offers_folders ? text(folders_for_files_advice, ", each on its own core.")
                                              : "Several files, each with a sink of its own, would take more.")};
  }
  return {"stage_threads", text(end.name(), " takes one block at a time, and kept ", count_of_cores(seen.busy_threads),
                                " busy. More cores or `engine.threads` would not speed it up.")};
}

std::string pinned_cores_advice(const CoreLimits& cores) {
  if (cores.quota > 0 && cores.quota < cores.allowed)
    return text("its cgroup has a quota of ", count_of_cores(cores.quota), ". Raise that.");
  if (cores.allowed == cores.online) return text("this machine has ", count_of_cores(cores.online), ". It needs more.");
  return text("taskset or a cpuset allows the run ", cores.allowed, " of this machine's ", cores.online,
              " cores. Allow it more.");
}

/// A source pins its files only while its readers cannot keep up. The thread that pins is in no stage, so then neither
/// the stages nor all the cores need be busy.
std::optional<RunLimit> limit_by_pinning(const Statistics& run) {
  for (const StageStatistics& source : run.stages) {
    const auto pinned = std::ranges::find(source.counters, "pinned_bytes", &CounterValue::name);
    const auto is_full = [&](const StageStatistics& other) {
      return &other != &source && run.utilization(other) >= fully;
    };
    if (pinned == source.counters.end() || pinned->value <= source.bytes() / 4 ||
        std::ranges::any_of(run.stages, is_full))
      continue;
    const std::string finding = fmt::format(
        "'{}' is short of cores, so {:.0f}% of its bytes went by pinning, which cannot fill the link: ", source.name,
        100.0 * static_cast<double>(pinned->value) / static_cast<double>(source.bytes()));
    return RunLimit{"cores", finding + pinned_cores_advice(run.activity.cores), source.name};
  }
  return {};
}

std::optional<RunLimit> limit_by_cores(const Suspect& end) {
  const RunActivity& run = end.run;
  const auto& [online, allowed, quota] = run.cores;
  const std::string lead = text(end.name(), " is short of cores: ");
  if (quota > 0 && quota < allowed && run.cores_used >= fully * quota) {
    return RunLimit{"cores", text(lead, "the run used all of its cgroup's quota of ", count_of_cores(quota),
                                  ". Raise the CPU limit of its container or service.")};
  }
  if (run.cores_busy < fully * allowed) return {};
  if (run.cores_used < 0.75 * run.cores_busy) {
    return RunLimit{"cores", fmt::format("{}the run got {:.1f} of its {}, and other work took the rest. Stop that "
                                         "work, or give the run cores of its own.",
                                         lead, run.cores_used, count_of_cores(allowed))};
  }
  if (allowed < online) {
    return RunLimit{"cores", text(lead, "taskset or a cpuset allows the run ", allowed, " of this machine's ", online,
                                  ", and it kept ", allowed == 1 ? "that" : "them", " busy. Allow it more.")};
  }
  return RunLimit{"cores", text(lead, "the run kept this machine's ", count_of_cores(online),
                                " busy. It needs more cores, or faster ones.")};
}

/// For a stage that hardly waited for anything.
std::optional<RunLimit> limit_of_running_stage(const Suspect& end) {
  const RunActivity& run = end.run;
  const double cores = end.cores();
  if (!end.seen.is_on_workers) {
    if (end.in_blocks < mostly) return {};
    const bool has_core_to_spare = end.seen.busy_threads + 1 <= cores;
    return end.seen.busy_threads > 0 && has_core_to_spare ? limit_by_own_threads(end) : limit_by_cores(end);
  }
  // Threads that spin, as for a GPU, keep cores busy too. So the workers must have been in stages.
  if (run.workers_at_work < 0.75 * std::min({static_cast<double>(run.workers), cores, std::max(1.0, run.cores_used)}))
    return {};
  const bool has_core_for_each =
      run.workers + 1 <= cores && std::min(run.cores_used, run.workers_at_work) >= 0.75 * run.workers;
  if (!has_core_for_each || run.cores_used >= fully * cores) return limit_by_cores(end);
  return RunLimit{"threads", text(end.name(), " is short of threads: `engine.threads` is ", run.workers,
                                  ", and the run may use ", count_of_cores(cores),
                                  ". Raise it, unless `pipeline probe` shows that more threads are no faster.")};
}

std::optional<RunLimit> limit_of_bottleneck(const Suspect& end) {
  const StateShares& states = end.seen.states;
  const double outside = states[ThreadState::peer] + states[ThreadState::timer];
  // A stage that sleeps now and then has time to spare.
  if (states[ThreadState::running] >= fully && states[ThreadState::timer] < 0.02) return limit_of_running_stage(end);
  if (end.in_blocks < mostly) return {};
  const auto shows_loss = [](const CounterValue& count) { return count.value > 0 && !count.warning.empty(); };
  // One that has lost data did not always keep up, whatever it did most of the time.
  if (outside >= mostly && std::ranges::any_of(end.stage.counters, shows_loss)) return {};
  if (outside >= mostly) return limit_from_outside(end);
  if (states[ThreadState::sync] >= mostly && !end.is_source())
    return limit_by_sync(end, text(end.name(), " mostly waited for its data to be synced to the disk"));
  return limit_by_disk(end);
}

Suspect suspect_of(const Statistics& run, const StageActivity& seen) {
  const StageStatistics& stage = run.stages[seen.stage];
  return {run.activity, seen, stage, run.run_s > 0 ? (stage.busy_s + stage.waited_s) / run.run_s : 0};
}

}  // namespace

std::optional<RunLimit> find_limit(const Statistics& run) {
  const std::vector<StageActivity>& ends = run.activity.stages;
  if (ends.empty() || run.source_bytes == 0 || run.status == RunStatus::failed) return {};
  const auto named = [](std::optional<RunLimit> limit, const Suspect& end) {
    if (limit) limit->stage = end.stage.name;
    return limit;
  };
  // Blocks that only went into the page cache would gain nothing by going there faster.
  const Suspect last = suspect_of(run, *std::ranges::max_element(ends, {}, &StageActivity::final_sync_s));
  if (last.seen.final_sync_s >= std::max(min_sampled_s, run.run_s / 2)) {
    return named(limit_by_sync(last, text("After the last block, ", last.name(), " waited another ",
                                          short_time(last.seen.final_sync_s), " for its data to reach the disk")),
                 last);
  }
  const auto slowest =
      std::ranges::find(ends, run.bottleneck, [&](const StageActivity& seen) { return run.stages[seen.stage].name; });
  if (std::min(run.run_s, run.activity.seconds) < min_sampled_s) return {};
  if (slowest == ends.end()) return limit_by_pinning(run);
  const Suspect end = suspect_of(run, *slowest);
  // Where stages are not timed, the bottleneck is not known.
  if (end.in_blocks == 0) return {};
  const std::optional<RunLimit> limit = named(limit_of_bottleneck(end), end);
  return limit ? limit : limit_by_pinning(run);
}

}  // namespace millrace
