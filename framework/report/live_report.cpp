#include "report/live_report.hpp"

#include <fmt/core.h>

#include "report/printable.hpp"
#include "report/run_report.hpp"
#include "report/table.hpp"
#include "report/units.hpp"

namespace millrace {
namespace {

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string bytes_and_rate(const Statistics& run, const Statistics& recent) {
  return with_prefix(static_cast<double>(run.source_bytes), "B") + " at " + overall_rate(recent);
}

std::string progress_line(const Statistics& run, const Statistics& recent, std::optional<double> duration_s,
                          int width) {
  const double done = std::min(1.0, std::max(run.progress.value_or(0), duration_s ? run.run_s / *duration_s : 0));
  if (done == 0) return text(run.is_ready ? bytes_and_rate(run, recent) : "starting", ", ", clock_time(run.run_s));
  const int cells = std::clamp(width - 50, 5, 40);
  return fmt::format("[{:<{}}] {:3.0f}% {}, {} left", std::string(static_cast<std::size_t>(done * cells), '#'), cells,
                     100 * done, bytes_and_rate(run, recent), clock_time(run.run_s * (1 - done) / done));
}

Strings live_row(const Statistics& recent, const StageStatistics& stage) {
  const auto rate = [&](double amount, const char* unit) {
    return with_prefix(recent.run_s > 0 ? amount / recent.run_s : 0, unit, 3);
  };
  Strings notes;
  if (stage.health != StageHealth::well) notes.emplace_back(to_string(stage.health));
  if (std::string lost = losses(stage); !lost.empty()) notes.push_back(std::move(lost));
  return {truncated(stage.name, 20),
          to_string(stage.place),
          rate(static_cast<double>(stage.bytes()), "B/s"),
          rate(stage.samples, "S/s"),
          stage.fused_into.empty() ? percent(recent.utilization(stage)) : "fused",
          stage.ring_fill ? percent(*stage.ring_fill) : "",
          join(notes)};
}

/// Picks up to `most` stages: first those in trouble, then the bottleneck, then sources and sinks.
std::vector<const StageStatistics*> choose_stages(const Statistics& recent, std::size_t most) {
  std::vector<const StageStatistics*> stages;
  for (const StageStatistics& stage : recent.stages) {
    if (!stage.is_idle_copy) stages.push_back(&stage);
  }
  std::ranges::stable_sort(stages, std::greater(), [&](const StageStatistics* stage) {
    return std::tuple(stage->health, !losses(*stage).empty(), stage->name == recent.bottleneck,
                      stage->from.empty() || stage->latency);
  });
  stages.resize(std::min(stages.size(), most));
  std::ranges::sort(stages);
  return stages;
}

}  // namespace

std::string losses(const StageStatistics& stage) {
  Strings counts;
  for (const CounterValue& count : stage.counters) {
    if (count.value > 0 && !count.warning.empty()) counts.push_back(text(count.name, " ", count.value));
  }
  return join(counts);
}

std::string bottleneck_text(const Statistics& recent) {
  const auto stage = std::ranges::find(recent.stages, recent.bottleneck, &StageStatistics::name);
  if (stage == recent.stages.end()) return "";
  if (stage->health != StageHealth::well) return text(stage->name, " (", to_string(stage->health), ")");
  if (recent.source_bytes == 0) return "";
  return stage->name + (stage->waited_s > stage->busy_s ? " (waiting for input)" : "");
}

Strings live_table(const Statistics& run, const Statistics& recent, std::optional<double> duration_s, int width,
                   int height) {
  // The heading, two lines below, and one for the cursor.
  constexpr int other_lines = 4;
  Strings lines;
  if (height > other_lines) {
    std::vector<Strings> rows{{"stage", "place", "bytes", "samples", "busy", "ring", "losses"}};
    for (const StageStatistics* stage : choose_stages(recent, height - other_lines))
      rows.push_back(live_row(recent, *stage));
    lines = split(format_table(rows, "llrrrrl"), '\n');
    const std::string slowest = bottleneck_text(recent);
    const auto hidden = std::ranges::count(recent.stages, false, &StageStatistics::is_idle_copy) + 1 - std::ssize(rows);
    lines.push_back(text("bottleneck: ", slowest.empty() ? "none" : printable(slowest),
                         hidden > 0 ? text("; no room for ", hidden, " more") : ""));
  }
  lines.push_back(progress_line(run, recent, duration_s, width));
  for (std::string& line : lines) line = truncated(line, std::max(width, 0));
  return lines;
}

std::string status_line(const Statistics& run, const Statistics& recent) {
  Strings parts{text(clock_time(run.run_s), " ", run.is_ready ? bytes_and_rate(run, recent) : "starting")};
  if (const std::string slowest = bottleneck_text(recent); !slowest.empty()) parts.push_back("bottleneck " + slowest);
  const auto fullest = std::ranges::max_element(run.stages, {}, &StageStatistics::ring_fill);
  if (fullest != run.stages.end() && fullest->ring_fill)
    parts.push_back(text("fullest ring ", percent(*fullest->ring_fill), ", before ", fullest->name));
  const std::size_t before = parts.size();
  for (const StageStatistics& stage : run.stages) {
    if (const std::string lost = losses(stage); !lost.empty()) parts.push_back(text(stage.name, ": ", lost));
  }
  if (parts.size() == before) parts.emplace_back("no losses");
  return join(parts, "; ");
}

}  // namespace millrace
