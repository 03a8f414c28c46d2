#include "lib/recorder/recorder.hpp"

#include <cmath>
#include <cstring>
#include <utility>

#include "lib/dsp/integer_scale.hpp"
#include "lib/formats/sigmf/sigmf_paths.hpp"
#include "lib/io/finish_after.hpp"

namespace millrace {
namespace {

/// How often a header is rewritten. With the host's ticks, that keeps it less than a second behind the data.
constexpr std::chrono::milliseconds refresh_period{350};

/// A block may be far larger than this, and a writer that converts frames keeps a copy of all that it is given.
constexpr std::int64_t max_encoded_bytes = 8 << 20;

/// A longer drop starts a new file, whose header states the time. That keeps a slow disk from being kept busy with
/// silence, while thousands of small drops still make one file.
constexpr std::int64_t max_fill_bytes = 16 << 20;
/// The limit where a new file is no help: down a pipe, and in a stream with no date for a header to state.
constexpr std::int64_t max_fill_bytes_as_last_resort = std::int64_t{4} << 30;

/// Frames whose values all stand for zero.
std::string silent_frames(const Stream& stream, std::int64_t frames) {
  std::string bytes(frames * stream.frame_bytes(), '\0');
  with_component_type(stream.dtype, [&]<class T>(T) {
    const auto zero = static_cast<T>(std::ceil(zero_of(stream)));
    for (std::size_t at = 0; at < bytes.size(); at += sizeof zero) std::memcpy(&bytes[at], &zero, sizeof zero);
  });
  return bytes;
}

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
      records_(settings.writer->records()),
      timebase_(settings.stream),
      carried_(settings.stream.elements()),
      open_files_(settings, files, host) {
  if (settings.events) annotator_.emplace(*settings.events, settings.events_unwritten, host);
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
  if (annotator_) annotator_->take(block);
  const auto store_runs = [&] {
    for_each_run({in.position, in.frames, block.marks()}, [&](std::int64_t first, std::int64_t end) {
      records_ != nullptr ? encode_and_store_records(block, first, end) : encode_and_store(block, first, end);
    });
  };
  finish_after(store_runs, [&] { open_files_.release(); });
  if (annotator_) {
    annotator_->annotate(*meta_);
    annotator_->release(open_files_.syncer());
  }
  if (block.last()) {
    // The files are closed and synced now, since other branches may go on long after this one.
    complete();
  } else {
    if (meta_) meta_->set_aside(annotator_ ? annotator_->settled_s() : HUGE_VAL);
    if (Clock::now() - refreshed_ >= refresh_period) refresh();
    open_files_.limit_lag(frames_stored_);
  }
  frames_taken_ = frames_stored_;
}

void Recorder::encode_and_store(const CpuBlock& block, std::int64_t first, std::int64_t end) {
  const mr_port& in = block.input();
  const std::int64_t most = max_encoded_bytes / in.frame_bytes + 1;
  for (std::int64_t at = first; at < end; at += most) {
    const auto frames =
        block.in<char>().subspan((at - in.position) * in.frame_bytes, std::min(most, end - at) * in.frame_bytes);
    const std::string_view encoded = settings_.writer->encode({frames.data(), frames.size()}, at, timebase_);
    store(encoded, at, block.marks());
    // The writer will use its copy again.
    if (encoded.data() != frames.data()) open_files_.release();
  }
}

/// A record may depend on its place in its file, so the file is chosen first. A record that has begun ends in that
/// file.
void Recorder::encode_and_store_records(const CpuBlock& block, std::int64_t first, std::int64_t end) {
  const mr_port& in = block.input();
  const std::int64_t record_bytes = records_->stored_bytes(settings_.stream);
  const auto room = [&] { return (settings_.roll_bytes.value_or(INT64_MAX) - file_->bytes()) / record_bytes; };
  for (std::int64_t at = first; at < end;) {
    const auto is_due = [&] { return settings_.roll_s && at >= roll_period_end_; };
    if (!has_open_record() && (is_due() || room() < 1)) roll(at);
    const std::int64_t until = settings_.roll_s && !is_due() ? std::min(end, roll_period_end_) : end;
    const std::string_view frames(block.in<char>().data() + (at - in.position) * in.frame_bytes,
                                  (until - at) * in.frame_bytes);
    const std::int64_t most = is_due() ? 1 : std::min(room(), max_encoded_bytes / record_bytes + 1);
    const auto [records, taken] =
        records_->encode_records({frames, at, timebase_, block.marks()}, file_->frames(), most);
    store_records(records);
    at += taken;
  }
}

void Recorder::store_records(std::string_view records) {
  if (records.empty()) return;
  frames_stored_ += std::ssize(records) / records_->stored_bytes(settings_.stream);
  finish_after([&] { open_files_.write(records); }, [&] { open_files_.release(); });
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

void Recorder::complete() {
  const auto end_annotations = [&] {
    if (!annotator_) return;
    annotator_->end();
    annotator_->release(open_files_.syncer());
  };
  const auto complete_files = [&] { open_files_.complete(); };
  if (file_ == nullptr) return finish_after(end_annotations, complete_files);
  finish_after([&] { file_->check_not_deleted(); }, [&] { close(); }, end_annotations, complete_files);
}

void Recorder::finish() {
  const auto count_unwritten = [&] {
    const std::int64_t each = records_ != nullptr ? records_->frames_per_record() : 1;
    const std::int64_t frames = (frames_taken_ - open_files_.frames_kept()) * each;
    if (settings_.frames_unwritten && frames > 0) settings_.frames_unwritten->add(frames);
  };
  finish_after([&] { complete(); }, count_unwritten, [&] { open_files_.finish(); });
  files_.note_last(settings_.writer->writes_lines() || records_ != nullptr ||
                   !settings_.writer->header(settings_.stream).empty());
  if (continuations_ > 1 && !files_.rolls())
    host_.info(text("the stream is in ", continuations_ + 1, " files, of which the last is '", files_.current(), "'"));
}

void Recorder::begin_run(std::int64_t position, bool follows_capture) {
  if (file_->frames() == 0 && !has_open_record()) {
    // A live source finds its time and frequency only as data comes.
    note_first_frame(position);
    return file_->set_first_frame(stream_from(position));
  }
  if (follows_capture) {
    if (const std::optional<std::int64_t> frames = frames_to_fill(position)) return fill_before(position, *frames);
    const std::int64_t before = roll_period_;
    find_roll_period(position);
    const bool needs_new_file = settings_.writer->needs_new_file(file_timebase_, timebase_);
    if (roll_period_ != before && (needs_new_file || !has_open_record())) return roll(position);
    if (needs_new_file) return start_continuation_file(position, describe_change(file_timebase_, timebase_));
    if (roll_period_ != before) {
      // The file rolls over once its open record is whole.
      roll_period_ = before;
      roll_period_end_ = position;
    }
  }
  if (meta_ && meta_->is_full() && files_.allows_next_file())
    start_continuation_file(position, "its captures and annotations become too many");
}

/// How many frames of silence put the frame at `position` in its true place in the open file, after frames that the
/// config has dropped. Nothing if there is no such drop, or if filling is not the remedy.
std::optional<std::int64_t> Recorder::frames_to_fill(std::int64_t position) const {
  const bool has_lost_time = file_timebase_.time_ns != 0 && timebase_.time_ns == 0;
  if (!settings_.writer->implies_times() || timebase_.jump != MR_JUMP_DROPPED ||
      !has_new_time(file_timebase_, timebase_) || has_lost_time || has_new_rate(file_timebase_, timebase_) ||
      has_new_center(file_timebase_, timebase_)) {
    return std::nullopt;
  }
  // A drop in front of an fft may be a fraction of a frame. Counting from the file's start keeps rounding from adding
  // up.
  const double frames = timebase_.index_of(position) - file_first_index_ - static_cast<double>(file_->frames());
  const bool can_state_time = timebase_.time_ns != 0 && files_.allows_next_file();
  const std::int64_t max_frames =
      (can_state_time ? max_fill_bytes : max_fill_bytes_as_last_resort) / settings_.stream.frame_bytes();
  const double whole = std::floor(frames + 0.5);
  if (whole < 0 || whole > static_cast<double>(max_frames)) return std::nullopt;
  return std::llround(whole);
}

/// The silence is written as the frames that lead up to `position` in the new timebase, so files roll over within it as
/// they do within samples.
void Recorder::fill_before(std::int64_t position, std::int64_t frames) {
  settings_.frames_filled.add(frames);
  file_timebase_ = timebase_;
  const std::int64_t period = roll_period_;
  find_roll_period(position - frames);
  if (roll_period_ != period) roll(position - frames);
  const std::int64_t frame_bytes = settings_.stream.frame_bytes();
  const std::int64_t batch = std::min(frames, (1 << 20) / frame_bytes + 1);
  const std::string silence = silent_frames(settings_.stream, batch);
  const auto store_silence = [&] {
    for (std::int64_t left = frames; left > 0; left -= batch)
      store(std::string_view(silence).substr(0, std::min(left, batch) * frame_bytes), position - left, {});
  };
  finish_after(store_silence, [&] { open_files_.release(); });
}

void Recorder::store(std::string_view encoded, std::int64_t position, Marks marks) {
  while (true) {
    const std::int64_t max_frames = settings_.roll_s ? roll_period_end_ - position : INT64_MAX;
    const std::size_t fitting =
        files_.rolls() ? file_->bytes_that_fit(encoded, max_frames, settings_.roll_bytes.value_or(INT64_MAX))
                       : encoded.size();
    const std::int64_t before = file_->frames();
    open_files_.write(encoded.substr(0, fitting));
    const std::int64_t end = position + file_->frames() - before;
    frames_stored_ += end - position;
    if (meta_) meta_->add_marks(marks, position, end);
    encoded.remove_prefix(fitting);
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
  // There may be thousands of files, so only the first is announced.
  if (continuations_++ > 0) return host_.debug(news);
  files_.rolls() ? host_.info(news) : host_.warn(news);
}

void Recorder::roll(std::int64_t position) {
  close();
  open_next(position);
}

void Recorder::open_next(std::int64_t position, std::optional<File> draft) {
  open_files_.advance();
  if (files_.has_meta_file()) {
    meta_ = std::make_shared<SigmfMetaWriter>(files_.open_meta_file(host_), settings_.stream, timebase_, position,
                                              std::move(carried_));
    // The metadata file syncs its later versions itself.
    open_files_.syncer().add(meta_->file());
  }
  note_first_frame(position);
  file_ = &open_files_.open(stream_from(position), std::move(draft));
}

void Recorder::note_first_frame(std::int64_t position) {
  file_timebase_ = timebase_;
  file_first_index_ = timebase_.index_of(position);
  settings_.writer->note_first_frame(file_first_index_);
  find_roll_period(position);
}

Stream Recorder::stream_from(std::int64_t position) const {
  Stream contents = settings_.stream;
  // In every file, the times of events count from the stream's start.
  contents.start_ns = contents.is_events() ? timebase_.start_ns : timebase_.time_ns_of(position);
  contents.center_frequency = timebase_.center_frequency;
  if (timebase_.frame_rate > 0) contents.frame_rate = timebase_.frame_rate;
  return contents;
}

/// Finds the span of roll_time that a frame is in, and the frame at which that ends. Spans count from the stream's
/// start in true time, so that the joins do not drift.
void Recorder::find_roll_period(std::int64_t position) {
  if (!settings_.roll_s) return;
  // The margins are for decimal fractions, and for jumps that were worked out from rounded times.
  const long double frames =
      static_cast<long double>(*settings_.roll_s) * stream_from(position).frame_rate * (1 - 1e-15L);
  const long double skipped = timebase_.skipped + (timebase_.skipped != 0 ? 1e-3L : 0);
  const long double period = std::floor((position + skipped) / frames);
  roll_period_ = std::llround(std::clamp(period, -0x1p62L, 0x1p62L));
  roll_period_end_ =
      std::max<std::int64_t>(position + 1, std::llround(std::min(0x1p62L, std::ceil((period + 1) * frames - skipped))));
}

void Recorder::refresh() {
  refreshed_ = Clock::now();
  open_files_.refresh();
  if (meta_ && meta_->is_due()) meta_->refresh();
}

void Recorder::close() {
  file_ = nullptr;
  const auto close_record = [&] {
    if (has_open_record()) store_records(records_->close_record());
  };
  finish_after(
      close_record, [&] { open_files_.close(); },
      [&] {
        if (!meta_) return;
        carried_ = meta_->unfinished();
        if (annotator_) annotator_->annotate(*meta_);
        meta_->refresh();
        if (annotator_) {
          annotator_->keep(std::exchange(meta_, nullptr), SigmfPaths(files_.current()).meta);
          return;
        }
        open_files_.syncer().close_later([meta = std::exchange(meta_, nullptr)] { return meta->end(); });
      });
}

}  // namespace millrace
