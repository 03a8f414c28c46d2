#include "lib/recorder/event_annotator.hpp"

#include <fcntl.h>

#include <cmath>
#include <ranges>

#include "lib/io/output_path.hpp"

namespace millrace {
namespace {

/// Of the recordings that wait for events. Beyond the first, their files are closed until they have changed.
constexpr std::size_t max_open_files = 8;
constexpr std::int64_t max_kept_bytes = 64 << 20;
/// Events that wait for samples, as when a gate passes none of theirs.
constexpr std::size_t max_ahead = 1 << 18;

}  // namespace

EventAnnotator::EventAnnotator(const EventAnnotationMaker& maker, Counter unwritten, const Host& host)
    : maker_(maker), unwritten_(unwritten), host_(host) {}

void EventAnnotator::take(const CpuBlock& block) {
  const std::int64_t samples_ns = block.timebase(0).start_ns;
  const std::int64_t events_ns = block.timebase(1).start_ns;
  const double later_s = samples_ns != 0 && events_ns != 0 ? static_cast<double>(events_ns - samples_ns) * 1e-9 : 0;
  for (std::span rows = block.in<double>(1); !rows.empty(); rows = rows.subspan(maker_.columns())) {
    Event event{maker_.make(rows.first(maker_.columns()), later_s)};
    if (!std::isfinite(event.annotation.begin_s)) {
      drop(event);
      continue;
    }
    event.has_missed = event.annotation.begin_s < closed_until_s_;
    for (const Kept& kept : kept_ | std::views::reverse) {
      if (!kept.meta->has_reached(event.annotation.begin_s)) break;
      kept_bytes_ -= kept.meta->bytes();
      add_to(*kept.meta, event);
      kept_bytes_ += kept.meta->bytes();
    }
    ahead_.push_back(std::move(event));
  }
  settled_s_ = block.progress(1).settled + later_s;
}

void EventAnnotator::add_to(SigmfMetaWriter& meta, Event& event) const {
  if (!meta.has_frames_of(event.annotation)) return;
  (meta.add_event(event.annotation) ? event.is_written : event.has_missed) = true;
}

void EventAnnotator::drop(const Event& event) const {
  if (!event.is_written || event.has_missed) unwritten_.add(1);
}

void EventAnnotator::annotate(SigmfMetaWriter& open) {
  for (; !ahead_.empty() && open.has_reached(ahead_.front().annotation.begin_s); ahead_.pop_front())
    running_.push_back(std::move(ahead_.front()));
  for (; ahead_.size() > max_ahead; ahead_.pop_front()) drop(ahead_.front());
  for (Event& event : running_) {
    if (event.is_in_open || !open.has_frames_of(event.annotation)) continue;
    add_to(open, event);
    event.is_in_open = true;
  }
  std::erase_if(running_, [&](const Event& event) {
    const bool has_ended = open.has_reached(event.annotation.end_s);
    if (has_ended) drop(event);
    return has_ended;
  });
}

double EventAnnotator::settled_s() const {
  double earliest = ahead_.empty() ? settled_s_ : std::min(settled_s_, ahead_.front().annotation.begin_s);
  for (const Event& event : running_) earliest = std::min(earliest, event.annotation.begin_s);
  return earliest;
}

void EventAnnotator::keep(std::shared_ptr<SigmfMetaWriter> closed, std::string path) {
  for (Event& event : running_) event.is_in_open = false;
  kept_bytes_ += closed->bytes();
  kept_.push_back({std::move(closed), std::move(path)});
  if (kept_.size() <= max_open_files) return;
  Kept& older = kept_[kept_.size() - max_open_files - 1];
  older.is_open = false;
  older.meta->end().close();
}

void EventAnnotator::release(FileSyncer& syncer) {
  while (!kept_.empty() && !kept_.front().meta->has_reached(settled_s_)) close_oldest(syncer);
  while (kept_.size() > 1 && kept_bytes_ > max_kept_bytes) {
    closed_until_s_ = kept_.front().meta->end_s();
    close_oldest(syncer);
  }
  for (const Kept& kept : kept_ | std::views::reverse | std::views::take(max_open_files)) {
    if (kept.is_open && kept.meta->is_due() && is_name_taken(kept.path)) kept.meta->refresh();
  }
}

void EventAnnotator::close_oldest(FileSyncer& syncer) {
  const Kept oldest = std::move(kept_.front());
  kept_.pop_front();
  kept_bytes_ -= oldest.meta->bytes();
  if (oldest.meta->has_changed() && !is_name_taken(oldest.path))
    return host_.warn(text("'", oldest.path, "' has been moved or deleted, so it lacks events that came late"));
  if (!oldest.is_open) {
    if (!oldest.meta->has_changed()) return;
    File file(oldest.path, O_WRONLY);
    lock_output(file);
    oldest.meta->reopen(std::move(file));
  }
  oldest.meta->refresh();
  syncer.close_later([meta = oldest.meta] { return meta->end(); });
  syncer.advance();
  host_.alive();
}

void EventAnnotator::end() {
  for (const Event& event : std::exchange(running_, {})) drop(event);
  for (const Event& event : std::exchange(ahead_, {})) drop(event);
  settled_s_ = std::numeric_limits<double>::infinity();
}

}  // namespace millrace
