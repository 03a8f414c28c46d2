#include "lib/recorder/recorder.hpp"

#include <cmath>
#include <utility>

namespace millrace {
namespace {

/// With the ticks, that leaves a header less than a second behind.
constexpr std::chrono::milliseconds refresh_period{350};

std::string describe_change(const Timebase& before, const Timebase& after) {
  if (after.center_frequency != before.center_frequency)
    return text("the centre frequency changes to ", after.center_frequency, " Hz");
  if (after.frame_rate != before.frame_rate) return text("the rate changes to ", after.frame_rate, " Hz");
  return "the time jumps";
}

bool is_null_device(const std::string& path) {
  struct stat own{};
  struct stat null{};
  return stat(path == "-" ? "/dev/stdout" : path.c_str(), &own) == 0 && stat("/dev/null", &null) == 0 &&
         S_ISCHR(own.st_mode) && own.st_rdev == null.st_rdev;
}

}  // namespace

Recorder::Recorder(const OutputPlan& plan, Destination& destination, const Host& host, std::optional<File> draft)
    : plan_(plan),
      destination_(destination),
      host_(host),
      timebase_(plan.stream),
      syncer_(destination.path(), host, destination.syncs()) {
  open_next(0, std::move(draft));
}

/// Calls write(first, end) for each run of frames that have one timebase, with the right file open.
template <class Write>
void Recorder::for_each_run(const Stretch& stretch, Write write) {
  std::int64_t position = stretch.position;
  const auto write_up_to = [&](std::int64_t end) {
    if (end <= position) return;
    begin_run(position, std::exchange(has_new_timebase_, false));
    write(std::exchange(position, end), end);
  };
  for (const mr_mark* mark : stretch.marks) {
    if (mark->kind != MR_MARK_CAPTURE) continue;
    write_up_to(mark->position);
    timebase_ = Timebase(*mark->timebase);
    has_new_timebase_ = true;
  }
  write_up_to(stretch.position + stretch.frames);
}

void Recorder::write(const CpuBlock& block) {
  const mr_port& in = block.input();
  for_each_run({in.position, in.frames, block.marks()}, [&](std::int64_t first, std::int64_t end) {
    const auto frames =
        block.in<char>().subspan((first - in.position) * in.frame_bytes, (end - first) * in.frame_bytes);
    store(plan_.writer->encode({frames.data(), frames.size()}, first, timebase_), first, block.marks());
  });
  if (!block.last()) {
    if (Clock::now() - refreshed_ >= refresh_period) refresh();
    return;
  }
  // Other branches may go on long after this one.
  file_->check_kept();
  close();
  syncer_.begin();
}

void Recorder::copy(const Stretch& stretch, std::string_view encoded) {
  const std::int64_t frame_bytes = plan_.stream.frame_bytes();
  for_each_run(stretch, [&](std::int64_t first, std::int64_t end) {
    store(encoded.substr((first - stretch.position) * frame_bytes, (end - first) * frame_bytes), first, stretch.marks);
  });
}

void Recorder::adopt(const Stretch& stretch) {
  for_each_run(stretch, [&](std::int64_t first, std::int64_t end) {
    file_->adopt(end - first);
    if (sidecar_) sidecar_->take(stretch.marks, first, end);
  });
}

void Recorder::finish() {
  if (file_) file_->check_kept();
  if (file_) close();
  syncer_.finish();
  if (breaks_ > 1 && !destination_.rolls())
    host_.info(text("the stream is in ", breaks_ + 1, " files, of which the last is '", destination_.current(), "'"));
}

void Recorder::begin_run(std::int64_t position, bool follows_capture) {
  if (file_->frames() == 0) {
    // A live source finds its time and frequency only as data comes.
    file_->restate(stream_from(position));
    file_timebase_ = timebase_;
    return find_period(position);
  }
  if (follows_capture) {
    const std::int64_t before = period_;
    find_period(position);
    if (period_ != before) return roll(position);
    if (plan_.writer->needs_new_file(file_timebase_, timebase_))
      return break_off(position, describe_change(file_timebase_, timebase_));
  }
  if (sidecar_ && sidecar_->is_full() && destination_.can_go_on())
    break_off(position, "its captures and annotations become too many");
}

void Recorder::store(std::string_view encoded, std::int64_t position, Marks marks) {
  while (true) {
    const std::size_t fitting =
        destination_.rolls() ? file_->fitting(encoded, period_end_ - position, plan_.roll_bytes.value_or(INT64_MAX))
                             : encoded.size();
    const std::int64_t before = file_->frames();
    file_->write(encoded.substr(0, fitting), host_);
    const std::int64_t end = position + file_->frames() - before;
    if (sidecar_) sidecar_->take(marks, position, end);
    encoded.remove_prefix(fitting);
    if (encoded.empty()) return;
    roll(position = end);
  }
}

void Recorder::break_off(std::int64_t position, const std::string& reason) {
  const std::string cause = text(reason, " at frame ", position, ", which ", file_->file().name(), " cannot record");
  if (!destination_.can_go_on()) {
    if (is_null_device(destination_.path())) return;
    fail(cause, ", and no new file can follow it; write to a file, or as raw or JSON Lines");
  }
  roll(position);
  const std::string news = text(cause, ", so the stream goes on in '", destination_.current(), "'");
  // There may be thousands.
  if (breaks_++ > 0) return host_.debug(news);
  destination_.rolls() ? host_.info(news) : host_.warn(news);
}

void Recorder::roll(std::int64_t position) {
  close();
  syncer_.advance();
  open_next(position);
}

void Recorder::open_next(std::int64_t position, std::optional<File> draft) {
  destination_.advance();
  if (destination_.has_sidecar()) {
    sidecar_ = std::make_shared<Sidecar>(destination_.open_sidecar(host_), plan_.stream, timebase_, position,
                                         std::exchange(carried_, {}));
    // It syncs its later versions itself.
    syncer_.add(sidecar_->file());
  }
  file_ = std::make_unique<OutputFile>(draft ? std::move(*draft) : destination_.open_samples(host_), *plan_.writer,
                                       stream_from(position));
  file_timebase_ = timebase_;
  synced_bytes_ = 0;
  find_period(position);
}

Stream Recorder::stream_from(std::int64_t position) const {
  Stream part = plan_.stream;
  part.start_ns = timebase_.time_ns_of(position);
  part.center_frequency = timebase_.center_frequency;
  if (timebase_.frame_rate > 0) part.frame_rate = timebase_.frame_rate;
  return part;
}

/// Spans count from the stream's start in true time, so that the joins do not drift.
void Recorder::find_period(std::int64_t position) {
  if (!plan_.roll_s) return;
  // The margins are for decimal fractions, and for jumps that were worked out from rounded times.
  const long double frames = static_cast<long double>(*plan_.roll_s) * stream_from(position).frame_rate * (1 - 1e-15L);
  const long double skipped = timebase_.skipped + (timebase_.skipped != 0 ? 1e-3L : 0);
  const long double period = std::floor((position + skipped) / frames);
  period_ = std::llround(std::clamp(period, -0x1p62L, 0x1p62L));
  period_end_ =
      std::max<std::int64_t>(position + 1, std::llround(std::min(0x1p62L, std::ceil((period + 1) * frames - skipped))));
}

void Recorder::refresh() {
  refreshed_ = Clock::now();
  file_->check_kept();
  file_->refresh_header();
  if (syncer_.is_due() && file_->bytes() > synced_bytes_)
    syncer_.add(file_->file(), std::exchange(synced_bytes_, file_->bytes()));
  if (sidecar_ && sidecar_->is_due()) sidecar_->refresh();
  syncer_.advance();
}

void Recorder::close() {
  File ended = std::exchange(file_, nullptr)->end();
  const struct stat status = ended.status();
  syncer_.close(std::move(ended), synced_bytes_);
  if (sidecar_) {
    carried_ = sidecar_->unfinished();
    sidecar_->refresh();
    syncer_.close_later([sidecar = std::exchange(sidecar_, nullptr)] { return sidecar->end(); });
  }
  destination_.note_finished(status);
}

}  // namespace millrace
