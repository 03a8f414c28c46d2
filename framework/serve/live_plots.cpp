#include "serve/live_plots.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "config/strings.hpp"
#include "report/printable.hpp"

namespace millrace {
namespace {

constexpr std::size_t max_panel_rows = 200;
/// Rows that come quicker than they are taken in are left out.
constexpr std::size_t max_pending_rows = 1024;
/// Limits the rows in one reply. A page that has just opened may then get less history.
constexpr std::size_t max_answer_bytes = 2 << 20;

}  // namespace

void LivePlots::add(int stage, const mr_spectrum& row) {
  PendingRow pending{
      stage, row, row.name != nullptr ? row.name : "", {row.levels, row.levels + row.count}, Clock::now()};
  const std::scoped_lock lock(mutex_);
  if (pending_.size() < max_pending_rows) pending_.push_back(std::move(pending));
}

const LivePlots::Panels& LivePlots::update() {
  std::unique_lock lock(mutex_);
  const std::vector<PendingRow> pending_rows = std::exchange(pending_, {});
  lock.unlock();
  for (const auto& [stage, row, name, levels, time] : pending_rows) {
    Panel& panel = panels_[{stage, row.panel}];
    // Rows from before a retune would be drawn under the new frequencies.
    if (const std::pair band{row.low, row.high}; std::exchange(panel.band, band) != band) panel.rows.clear();
    // What is not finite becomes null.
    const auto limit = [is_fitted = row.min == row.max](double level) { return is_fitted ? NAN : level; };
    panel.json = nlohmann::json{{"stage", stage},
                                {"panel", row.panel},
                                {"name", as_utf8(name)},
                                {"low", row.low},
                                {"high", row.high},
                                {"min", limit(row.min)},
                                {"max", limit(row.max)},
                                {"axis_unit", row.axis_unit == MR_UNIT_HERTZ ? "Hz" : ""},
                                {"level_unit", row.level_unit == MR_UNIT_DECIBELS ? "dB" : ""}}
                     .dump();
    Strings numbers;
    for (const float level : levels) numbers.push_back(std::isfinite(level) ? fmt::format("{:.4g}", level) : "null");
    ++rows_;
    panel.rows.push_back(std::make_shared<Row>(
        Row{rows_, fmt::format(R"({{"number":{},"time":{:.2f},"levels":[{}]}})", rows_,
                               std::chrono::duration<double>(time - opened_).count(), join(numbers, ","))}));
    if (panel.rows.size() > max_panel_rows) panel.rows.pop_front();
  }
  return panels_;
}

std::string LivePlots::json(const Panels& panels, std::int64_t after) {
  Strings all;
  for (const auto& [key, panel] : panels) {
    Strings rows;
    std::size_t bytes = 0;
    for (auto row = panel.rows.rbegin();
         row != panel.rows.rend() && (*row)->number > after && bytes <= max_answer_bytes / panels.size(); ++row)
      bytes += rows.emplace_back((*row)->json).size();
    if (!panel.rows.empty()) all.push_back(fmt::format(R"({{"about":{},"rows":[{}]}})", panel.json, join(rows, ",")));
  }
  return "[" + join(all, ",") + "]";
}

}  // namespace millrace
