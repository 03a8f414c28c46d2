#include "lib/recorder/open_files.hpp"

#include <thread>
#include <utility>

#include "lib/io/finish_after.hpp"
#include "lib/recorder/rolled_draft.hpp"

namespace millrace {
namespace {

constexpr std::chrono::milliseconds max_write_lag{500};
constexpr std::chrono::milliseconds write_lag_poll{10};

}  // namespace

OpenFiles::OpenFiles(const RecorderSettings& settings, FileSequence& names, const Host& host)
    : settings_(settings),
      names_(names),
      host_(host),
      writers_(names.folders() * (settings.is_direct ? 1 : writers_per_folder)) {
  for (const std::string& path : names.paths()) {
    syncers_.emplace_back(path, host, names.syncs(), names.folders());
    if (settings.is_direct) direct_.emplace_back(settings.direct_bytes, host);
  }
  if (names.folders() > 1) queue_.emplace(writers_, settings.backlog_bytes, settings.direct_bytes, host);
}

void OpenFiles::advance() {
  for (FileSyncer& each : syncers_) each.advance();
  names_.advance();
  const int most = names_.allows_draft() ? 2 * writers_ : 0;
  while (std::ssize(entries_) > most) attend(queue_->wait_for_file());
  // It is made before its metadata, so that a kill leaves none that the next run does not know for a draft's.
  if (!entries_.empty()) next_draft_ = open_rolled_draft(names_.current());
}

OutputFile& OpenFiles::open(const Stream& contents, std::optional<File> given) {
  const bool is_draft = next_draft_.has_value();
  if (is_draft) given = std::exchange(next_draft_, std::nullopt);
  const int folder = names_.folder();
  const auto writer = static_cast<int>((folder + opened_++ / names_.folders() * names_.folders()) % writers_);
  auto file = std::make_unique<OutputFile>(given ? std::move(*given) : names_.open_samples(host_), *settings_.writer,
                                           contents, direct_.empty() ? nullptr : &direct_[folder]);
  entries_.push_back({std::move(file), names_.current(), folder, writer, is_draft});
  return *entries_.back().file;
}

void OpenFiles::write(std::string_view data) {
  const Entry& newest = entries_.back();
  newest.file->accept(data);
  queue_ ? queue_->add(newest.writer, *newest.file, data) : newest.file->write(data, host_);
}

void OpenFiles::release() {
  if (!queue_) return;
  auto event = WriteQueue::Event::timeout;
  const auto attend_until_released = [&] {
    while (event != WriteQueue::Event::released) attend(event = queue_->release());
  };
  finish_after(attend_until_released, [&] {
    while (event != WriteQueue::Event::released) event = queue_->release();
  });
}

void OpenFiles::limit_lag(std::int64_t frames) {
  if (!queue_ && direct_.empty()) return;
  arrivals_.push_back({Clock::now(), frames});
  // Files that have been written get their names first, since only this thread can give them.
  complete_written();
  for (; lags(); refresh()) std::this_thread::sleep_for(write_lag_poll);
}

bool OpenFiles::lags() {
  const std::int64_t named = frames_kept_ + (entries_.empty() ? 0 : entries_.front().file->frames_written());
  while (!arrivals_.empty() && arrivals_.front().frames <= named) arrivals_.pop_front();
  return !arrivals_.empty() && Clock::now() - arrivals_.front().time > max_write_lag;
}

void OpenFiles::close() {
  const Entry& newest = entries_.back();
  queue_ ? queue_->end_file(newest.writer, *newest.file) : complete_oldest();
}

void OpenFiles::attend(WriteQueue::Event event) {
  event == WriteQueue::Event::timeout ? refresh() : complete_written();
}

void OpenFiles::complete_written() {
  if (queue_) queue_->check();
  while (!entries_.empty() && !entries_.front().is_draft && entries_.front().file->has_ended_writing())
    complete_oldest();
}

void OpenFiles::refresh() {
  complete_written();
  for (const DirectWriter& each : direct_) each.check();
  if (!entries_.empty()) {
    auto& [file, path, folder, writer, is_draft, synced_bytes] = entries_.front();
    file->check_not_deleted();
    file->refresh_header();
    if (syncers_[folder].is_due() && file->bytes() > synced_bytes)
      syncers_[folder].add(file->file(), std::exchange(synced_bytes, file->bytes()));
  }
  for (FileSyncer& each : syncers_) each.advance();
}

void OpenFiles::complete_oldest() {
  const Entry oldest = std::move(entries_.front());
  entries_.pop_front();
  finish_after([&] { oldest.file->end_writing(); }, [&] { end(oldest); });
  if (entries_.empty() || oldest.file->frames_written() < oldest.file->frames()) return;
  name_rolled_draft(entries_.front().path);
  entries_.front().is_draft = false;
}

void OpenFiles::end(const Entry& entry) {
  frames_kept_ += entry.file->frames_written();
  File ended = entry.file->end();
  const struct stat status = ended.status();
  syncers_[entry.folder].close(std::move(ended), entry.synced_bytes);
  names_.note_finished(status);
}

void OpenFiles::complete() {
  if (queue_) queue_->drain();
  const auto complete_named = [&] {
    while (!entries_.empty() && !entries_.front().is_draft) complete_oldest();
  };
  finish_after([&] { complete_written(); }, complete_named);
  for (FileSyncer& each : syncers_) each.begin();
}

void OpenFiles::finish() {
  const auto sync = [&] {
    for (FileSyncer& each : syncers_) each.finish();
  };
  finish_after(sync, [&] {
    if (!queue_) return;
    queue_.reset();
    direct_.clear();
    entries_.clear();
    next_draft_.reset();
    syncers_.clear();
    names_.remove_drafts();
  });
}

}  // namespace millrace
