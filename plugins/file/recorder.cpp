#include "file/recorder.hpp"

#include <cmath>
#include <filesystem>
#include <utility>

#include "formats/sigmf.hpp"

namespace millrace {
namespace {

/// With the ticks, that leaves a header less than a second behind.
constexpr std::chrono::milliseconds refresh_period{350};

}  // namespace

Recorder::Recorder(const OutputPlan& plan, const Start& start)
    : plan_(plan), host_(start), timebase_(plan.stream), whole_(start.whole()), syncer_(plan.path, start, plan.syncs) {
  if (start.parts() > 1) beacon_.emplace(plan.path, start.job());
  open_next(0);
}

void Recorder::write(const CpuBlock& block) {
  const mr_port& in = block.input();
  const auto marks = block.marks();
  std::int64_t position = in.position;
  const auto write_up_to = [&](std::int64_t end) {
    if (end <= position) return;
    const auto frames = block.in<char>().subspan((position - in.position) * in.frame_bytes);
    write_run({frames.data(), static_cast<std::size_t>((end - position) * in.frame_bytes)}, position, marks);
    position = end;
  };
  for (const mr_mark* mark : marks) {
    if (mark->kind != MR_MARK_CAPTURE) continue;
    write_up_to(mark->position);
    timebase_ = Timebase(*mark->timebase);
  }
  write_up_to(in.position + in.frames);

  if (!block.last()) {
    if (Clock::now() - refreshed_ >= refresh_period) refresh();
    return;
  }
  // Other branches may go on long after this one.
  file_->check_kept();
  if (beacon_) {
    file_->refresh_header();
    sync();
  } else {
    close();
  }
  syncer_.begin();
}

void Recorder::finish() {
  if (file_ && whole_ != nullptr) file_->adopt(*whole_);
  if (file_) file_->check_kept();
  if (file_) close();
  syncer_.finish();
  beacon_.reset();
  if (!plan_.existing.empty() && *plan_.existing.rbegin() >= files_) {
    host_.warn(text("files up to '", plan_.series->name(*plan_.existing.rbegin()),
                    "' are from an earlier run; this one ends with '", plan_.series->name(files_ - 1), "'"));
  }
}

/// Of frames with one clock.
void Recorder::write_run(std::string_view frames, std::int64_t position, std::span<const mr_mark* const> marks) {
  // A live source finds its time and frequency only as data comes.
  if (file_->frames() == 0) file_->restate(stream_from(position));
  std::string_view data = plan_.writer->encode(frames, position, timebase_);
  while (true) {
    const std::size_t fitting =
        plan_.series ? file_->fitting(data, period_end_ - position, plan_.roll_bytes.value_or(INT64_MAX)) : data.size();
    const std::int64_t before = file_->frames();
    file_->write(data.substr(0, fitting), host_);
    const std::int64_t end = position + file_->frames() - before;
    if (sidecar_) sidecar_->take(marks, position, end);
    data.remove_prefix(fitting);
    if (data.empty()) return;
    close();
    syncer_.advance();
    open_next(position = end);
  }
}

/// It keeps the plan's rate, which the writer has checked.
Stream Recorder::stream_from(std::int64_t position) const {
  Stream part = plan_.stream;
  part.start_ns = timebase_.time_ns_of(position);
  part.center_frequency = timebase_.center_frequency;
  return part;
}

void Recorder::open_next(std::int64_t position) {
  const std::string path = plan_.series ? plan_.series->name(files_) : plan_.path;
  if (std::error_code ignored; files_ > 0 && !plan_.existing.contains(files_) && std::filesystem::exists(path, ignored))
    fail("something else has made '", path, "' since the run began, so it is not replaced");
  if (plan_.has_sidecar) {
    const std::string meta = SigmfPaths(path).meta;
    sidecar_.emplace(WholeFile(plan_.rule.create(meta, host_), meta), plan_.stream, timebase_, position,
                     sidecar_ ? sidecar_->unfinished() : SigmfSegments{});
  }
  file_ = std::make_unique<OutputFile>(plan_.rule.create(path, host_), *plan_.writer, stream_from(position));
  ++files_;
  synced_bytes_ = 0;
  if (!plan_.roll_s) return;
  // Counted from the stream's start, so that the joins do not drift. The margin is for decimal fractions.
  const long double period = static_cast<long double>(*plan_.roll_s) * plan_.stream.frame_rate * (1 - 1e-15L);
  period_end_ = std::max<std::int64_t>(
      position + 1, std::llround(std::min(0x1p62L, std::ceil((std::floor(position / period) + 1) * period))));
}

void Recorder::refresh() {
  refreshed_ = Clock::now();
  file_->check_kept();
  file_->refresh_header();
  if (sidecar_ && sidecar_->is_due()) sidecar_->refresh();
  if (syncer_.is_due() && file_->bytes() > synced_bytes_) sync();
  syncer_.advance();
}

void Recorder::sync() {
  syncer_.add(file_->file(), std::exchange(synced_bytes_, file_->bytes()));
  if (sidecar_) syncer_.add(sidecar_->file());
}

void Recorder::close() {
  syncer_.close(std::exchange(file_, nullptr)->end(), synced_bytes_);
  if (sidecar_) syncer_.close(sidecar_->end());
}

}  // namespace millrace
