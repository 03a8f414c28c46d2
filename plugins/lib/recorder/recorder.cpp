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

Recorder::Recorder(const RecorderSettings& settings, FileSequence& files, const Host& host, std::optional<File> draft)
    : settings_(settings),
      files_(files),
      host_(host),
      timebase_(settings.stream),
      carried_(settings.stream.elements()),
      syncer_(files.path(), host, files.syncs()) {
  open_next(0, std::move(draft));
}

/// Calls write(first, end) for each run of frames that have one timebase, with the right file open.
template <class Write>
void Recorder::for_each_run(const MarkedFrames& marked, Write write) {
  std::int64_t position = marked.position;
  const auto write_up_to = [&](std::int64_t end) {
    if (end <= position) return;
    begin_run(position, std::exchange(has_new_timebase_, false));
    write(std::exchange(position, end), end);
  };
  for (const mr_mark* mark : marked.marks) {
    if (mark->kind != MR_MARK_CAPTURE) continue;
    write_up_to(mark->position);
    timebase_ = Timebase(*mark->timebase);
    has_new_timebase_ = true;
  }
  write_up_to(marked.position + marked.frames);
}

void Recorder::write(const CpuBlock& block) {
  const mr_port& in = block.input();
  for_each_run({in.position, in.frames, block.marks()}, [&](std::int64_t first, std::int64_t end) {
    const auto frames =
        block.in<char>().subspan((first - in.position) * in.frame_bytes, (end - first) * in.frame_bytes);
    store(settings_.writer->encode({frames.data(), frames.size()}, first, timebase_), first, block.marks());
  });
  if (!block.last()) {
    if (Clock::now() - refreshed_ >= refresh_period) refresh();
    return;
  }
  // Other branches may go on long after this one.
  file_->check_not_deleted();
  close();
  syncer_.begin();
}

void Recorder::copy(const MarkedFrames& marked, std::string_view encoded) {
  const std::int64_t frame_bytes = settings_.stream.frame_bytes();
  for_each_run(marked, [&](std::int64_t first, std::int64_t end) {
    store(encoded.substr((first - marked.position) * frame_bytes, (end - first) * frame_bytes), first, marked.marks);
  });
}

void Recorder::adopt(const MarkedFrames& marked) {
  for_each_run(marked, [&](std::int64_t first, std::int64_t end) {
    file_->adopt(end - first);
    if (meta_) meta_->add_marks(marked.marks, first, end);
  });
}

void Recorder::finish() {
  if (file_) file_->check_not_deleted();
  if (file_) close();
  syncer_.finish();
  if (breaks_ > 1 && !files_.rolls())
    host_.info(text("the stream is in ", breaks_ + 1, " files, of which the last is '", files_.current(), "'"));
}

void Recorder::begin_run(std::int64_t position, bool follows_capture) {
  if (file_->frames() == 0) {
    // A live source finds its time and frequency only as data comes.
    file_->set_first_frame(stream_from(position));
    file_timebase_ = timebase_;
    return find_period(position);
  }
  if (follows_capture) {
    const std::int64_t before = period_;
    find_period(position);
    if (period_ != before) return roll(position);
    if (settings_.writer->needs_new_file(file_timebase_, timebase_))
      return start_continuation_file(position, describe_change(file_timebase_, timebase_));
  }
  if (meta_ && meta_->is_full() && files_.allows_next_file())
    start_continuation_file(position, "its captures and annotations become too many");
}

void Recorder::store(std::string_view encoded, std::int64_t position, Marks marks) {
  while (true) {
    const std::size_t bytes_that_fit = files_.rolls() ? file_->bytes_that_fit(encoded, period_end_ - position,
                                                                              settings_.roll_bytes.value_or(INT64_MAX))
                                                      : encoded.size();
    const std::int64_t before = file_->frames();
    file_->write(encoded.substr(0, bytes_that_fit), host_);
    const std::int64_t end = position + file_->frames() - before;
    if (meta_) meta_->add_marks(marks, position, end);
    encoded.remove_prefix(bytes_that_fit);
    if (encoded.empty()) return;
    roll(position = end);
  }
}

void Recorder::start_continuation_file(std::int64_t position, const std::string& reason) {
  const std::string cause = text(reason, " at frame ", position, ", which ", file_->file().name(), " cannot record");
  if (!files_.allows_next_file()) {
    if (is_null_device(files_.path())) return;
    fail(cause, ", and no new file can follow it; write to a file, or as raw or JSON Lines");
  }
  roll(position);
  const std::string news = text(cause, ", so the stream goes on in '", files_.current(), "'");
  // There may be thousands.
  if (breaks_++ > 0) return host_.debug(news);
  files_.rolls() ? host_.info(news) : host_.warn(news);
}

void Recorder::roll(std::int64_t position) {
  close();
  syncer_.advance();
  open_next(position);
}

void Recorder::open_next(std::int64_t position, std::optional<File> draft) {
  files_.advance();
  if (files_.has_meta_file()) {
    meta_ = std::make_shared<SigmfMetaWriter>(files_.open_meta_file(host_), settings_.stream, timebase_, position,
                                              std::move(carried_));
    // It syncs its later versions itself.
    syncer_.add(meta_->file());
  }
  file_ = std::make_unique<OutputFile>(draft ? std::move(*draft) : files_.open_samples(host_), *settings_.writer,
                                       stream_from(position));
  file_timebase_ = timebase_;
  synced_bytes_ = 0;
  find_period(position);
}

Stream Recorder::stream_from(std::int64_t position) const {
  Stream contents = settings_.stream;
  contents.start_ns = timebase_.time_ns_of(position);
  contents.center_frequency = timebase_.center_frequency;
  if (timebase_.frame_rate > 0) contents.frame_rate = timebase_.frame_rate;
  return contents;
}

/// Spans count from the stream's start in true time, so that the joins do not drift.
void Recorder::find_period(std::int64_t position) {
  if (!settings_.roll_s) return;
  // The margins are for decimal fractions, and for jumps that were worked out from rounded times.
  const long double frames =
      static_cast<long double>(*settings_.roll_s) * stream_from(position).frame_rate * (1 - 1e-15L);
  const long double skipped = timebase_.skipped + (timebase_.skipped != 0 ? 1e-3L : 0);
  const long double period = std::floor((position + skipped) / frames);
  period_ = std::llround(std::clamp(period, -0x1p62L, 0x1p62L));
  period_end_ =
      std::max<std::int64_t>(position + 1, std::llround(std::min(0x1p62L, std::ceil((period + 1) * frames - skipped))));
}

void Recorder::refresh() {
  refreshed_ = Clock::now();
  file_->check_not_deleted();
  file_->refresh_header();
  if (syncer_.is_due() && file_->bytes() > synced_bytes_)
    syncer_.add(file_->file(), std::exchange(synced_bytes_, file_->bytes()));
  if (meta_ && meta_->is_due()) meta_->refresh();
  syncer_.advance();
}

void Recorder::close() {
  File ended = std::exchange(file_, nullptr)->end();
  const struct stat status = ended.status();
  syncer_.close(std::move(ended), synced_bytes_);
  if (meta_) {
    carried_ = meta_->unfinished();
    meta_->refresh();
    syncer_.close_later([meta = std::exchange(meta_, nullptr)] { return meta->end(); });
  }
  files_.note_finished(status);
}

}  // namespace millrace
