#include "report/prometheus.hpp"

#include <fmt/core.h>

#include <cmath>
#include <functional>

#include "report/printable.hpp"

namespace millrace {
namespace {

std::string label(const char* name, const std::string& value) {
  std::string quoted;
  for (const char c : as_utf8(value)) {
    if (c == '"' || c == '\\' || c == '\n') quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return fmt::format("{}=\"{}\"", name, quoted);
}

class MetricsWriter {
 public:
  void begin(const char* name, const char* type, const char* help) {
    name_ = std::string("millrace_") + name;
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  template <class Number>
  void add(const Strings& labels, Number value, const char* suffix = "") {
    text_ += fmt::format("{}{}{} {}\n", name_, suffix, labels.empty() ? "" : "{" + join(labels, ",") + "}", value);
  }

  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

void add_stages(MetricsWriter& out, const Statistics& run) {
  using S = StageStatistics;
  out.begin("stage_info", "gauge", "Each stage's type and place.");
  for (const S& stage : run.stages)
    out.add({label("stage", stage.name), label("type", stage.type), label("place", to_string(stage.place))}, 1);
  const auto each = [&](const char* name, const char* type, const char* help, auto figure) {
    out.begin(name, type, help);
    for (const S& stage : run.stages) out.add({label("stage", stage.name)}, std::invoke(figure, stage));
  };
  each("stage_input_frames_total", "counter", "Frames that the stage has taken.", &S::frames_in);
  each("stage_output_frames_total", "counter", "Frames that the stage has given.", &S::frames_out);
  each("stage_input_bytes_total", "counter", "Bytes that the stage has taken.", &S::bytes_in);
  each("stage_output_bytes_total", "counter", "Bytes that the stage has given.", &S::bytes_out);
  each("stage_busy_seconds_total", "counter", "Time at work, over the threads that it may use.", &S::busy_s);
  each("stage_stalled", "gauge", "1 while it has work and makes no progress.",
       [](const S& stage) { return stage.health == StageHealth::stalled ? 1 : 0; });
  each("stage_silent", "gauge", "1 while a live source has no input.",
       [](const S& stage) { return stage.health == StageHealth::silent ? 1 : 0; });
  out.begin("stage_ring_fill_ratio", "gauge", "How full the ring that it reads is.");
  for (const S& stage : run.stages) {
    if (stage.ring_fill) out.add({label("stage", stage.name)}, *stage.ring_fill);
  }
}

void add_counters(MetricsWriter& out, const Statistics& run, bool of_losses) {
  for (const StageStatistics& stage : run.stages) {
    for (const CounterValue& count : stage.counters) {
      if (count.warning.empty() != of_losses)
        out.add({label("stage", stage.name), label("counter", count.name)}, count.value);
    }
  }
}

void add_latency(MetricsWriter& out, const Statistics& run) {
  out.begin("latency_seconds", "histogram", "From a source to this sink, of each block.");
  for (const StageStatistics& stage : run.stages) {
    if (!stage.latency) continue;
    const std::string name = label("stage", stage.name);
    for (int octave = 4; octave <= 26; octave += 2)
      out.add({name, label("le", fmt::format("{}", std::exp2(octave) / 1e6))}, stage.latency->count_within(octave),
              "_bucket");
    out.add({name, label("le", "+Inf")}, stage.latency->count(), "_bucket");
    out.add({name}, stage.latency->sum(), "_sum");
    out.add({name}, stage.latency->count(), "_count");
  }
}

}  // namespace

std::string health_problem(const Statistics& run) {
  if (!run.error.empty()) return "failed: " + run.error;
  Strings stalled;
  for (const StageStatistics& stage : run.stages) {
    if (stage.health == StageHealth::stalled) stalled.push_back(stage.name);
  }
  if (!stalled.empty()) return "stalled: " + join(stalled);
  return run.is_ready ? "" : "starting";
}

std::string prometheus_text(const Statistics& run, const std::string& version) {
  MetricsWriter out;
  out.begin("info", "gauge", "What runs, and on what.");
  out.add({label("version", version), label("backend", run.backend), label("device", run.device)}, 1);
  out.begin("healthy", "gauge", "1 if every stage has started, and none has stalled or failed.");
  out.add({}, health_problem(run).empty() ? 1 : 0);
  out.begin("run_seconds", "gauge", "Time since the first read.");
  out.add({}, run.run_s);
  add_stages(out, run);
  out.begin("stage_losses_total", "counter", "The report's counters that mean data was lost or changed.");
  add_counters(out, run, true);
  out.begin("stage_events_total", "counter", "The report's other counters.");
  add_counters(out, run, false);
  add_latency(out, run);
  return out.text();
}

}  // namespace millrace
