#include "report/trace_file.hpp"

#include <fmt/core.h>

#include <cstring>

#include "report/json.hpp"
#include "report/plan_report.hpp"

namespace millrace {

TraceFile::TraceFile(const std::string& path, const Plan& plan, Clock::time_point origin)
    : path_(path), origin_(origin), labels_(plan.stages.size()), file_(path) {
  if (!file_) fail("cannot write the trace '", path, "': ", std::strerror(errno));
  // A bare list, since readers take that without its end too, as a killed run leaves it.
  const char* separator = "[\n";
  const Strings stage_names = fused_names(plan);
  int row = 0;
  for (const Chain& chain : plan.chains) {
    // Linux numbers a process by its first thread, and Perfetto expects that, and no thread 0.
    const int first_row = row + 1;
    const auto name = [&](const char* what, int thread, const std::string& label) {
      file_ << std::exchange(separator, ",\n")
            << json_text(
                   {{"ph", "M"}, {"name", what}, {"pid", first_row}, {"tid", thread}, {"args", {{"name", label}}}});
    };
    Strings names;
    for (const int stage : chain.stages) {
      if (!plan.stages[stage].is_called()) continue;
      names.push_back(stage_names[stage]);
      labels_[stage] = {{json_text(names.back()), json_text(names.back() + " (prepare)")}, first_row};
    }
    name("process_name", first_row, join(names, " > "));
    for (int lane = 0; lane < chain.lanes; ++lane)
      name("thread_name", ++row, text(chain.executor == Executor::gpu ? "stream " : "lane ", lane));
  }
}

void TraceFile::add(const TimelineSlice& slice) {
  const std::scoped_lock lock(mutex_);
  added_.push_back(slice);
}

void TraceFile::drain() {
  {
    const std::scoped_lock lock(mutex_);
    added_.swap(draining_);
  }
  for (const TimelineSlice& slice : draining_) {
    const Label& label = labels_[slice.stage];
    // Whole nanoseconds, so that rounding cannot make neighbours overlap.
    const auto begin = std::chrono::nanoseconds(slice.begin - origin_).count();
    const auto length = std::max<std::int64_t>(static_cast<std::int64_t>(slice.seconds * 1e9) - 1, 0);
    file_ << fmt::format(
        ",\n"
        R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{"block":{}}}}})",
        label.names[slice.is_prepare ? 1 : 0], label.first_row, label.first_row + slice.lane,
        static_cast<double>(begin) * 1e-3, static_cast<double>(length) * 1e-3, slice.block);
  }
  draining_.clear();
  if (!file_.flush() && error_ == 0) error_ = errno;
}

void TraceFile::close() {
  drain();
  file_ << "\n]\n";
  file_.close();
  if (!file_) fail("cannot write the trace '", path_, "': ", std::strerror(error_ != 0 ? error_ : errno));
}

}  // namespace millrace
