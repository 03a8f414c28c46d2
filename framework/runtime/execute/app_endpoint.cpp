#include "runtime/execute/app_endpoint.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr auto patience = 5s;

void await(Event& event) {
  if (spin_until([&] { return event.done(); })) return;
  while (!event.done()) std::this_thread::sleep_for(poll_period);
}

}  // namespace

AppEndpoint::AppEndpoint(const Plan& plan, int chain, RunMemory& storage, Shared shared, Log log)
    : stage_(plan.stages[plan.chains[chain].stages.front()]),
      chain_(chain),
      edge_(is_source() ? stage_.outputs.at(0) : stage_.inputs.at(0)),
      device_(plan.engine.device),
      frame_bytes_(plan.edges[edge_].stream.frame_bytes()),
      max_frames_(is_source() ? plan.edges[edge_].block_frames : stage_.max_frames),
      storage_(storage),
      shared_(std::move(shared)),
      log_(std::move(log)),
      queue_(storage.backend(stage_.place).make_queue()) {
  stream_.size = MR_STREAM_SIZE;
  detail::to_abi(plan.edges[edge_].stream, stream_);
}

bool AppEndpoint::has_ended() const {
  return is_closed_ || shared_.schedule.has_finished(chain_) || shared_.schedule.stopping(chain_);
}

std::int64_t AppEndpoint::available() const {
  // The program's kernels may still be writing to the rest of it, which would be lent next.
  if (!loans_.empty() && loans_.back().is_short) return 0;
  return std::min(max_frames_, shared_.schedule.on_offer(chain_, next_));
}

bool AppEndpoint::can_answer(std::int64_t frames) const {
  return has_ended() || available() >= std::max<std::int64_t>(frames, 1) ||
         (!is_source() && shared_.schedule.has_all(chain_));
}

bool AppEndpoint::await_answer(Lock& lock, std::int64_t frames, std::chrono::duration<double> timeout) {
  const auto is_answered = [&] { return can_answer(frames); };
  if (is_answered() || timeout <= 0s) return is_answered();
  const Clock::time_point began = Clock::now();
  if (is_brisk_ && timeout > spin_time) {
    const std::int64_t seen = answers_;
    lock.unlock();
    spin_until([&] { return answers_ != seen; });
    lock.lock();
  }
  const bool answered = answerable_.wait_for(lock, timeout - (Clock::now() - began), is_answered);
  is_brisk_ = Clock::now() - began < spin_time;
  return answered;
}

int AppEndpoint::outcome() const {
  if (!shared_.error.empty()) fail(shared_.error);
  return MR_END;
}

/// All time between the program's calls is its work, but for a source that has no loan out, which waits for input.
void AppEndpoint::count_time() {
  const Clock::time_point now = attended_ = Clock::now();
  if (!last_call_ || shared_.schedule.has_finished(chain_)) return;
  Flow& flow = shared_.schedule.account(chain_);
  (is_source() && out_ == 0 ? flow.waited_s : flow.busy_s) +=
      std::chrono::duration<double>(now - *std::exchange(last_call_, now)).count();
}

void AppEndpoint::describe(Lent& lent, mr_loan& loan) {
  if (!is_source() && storage_.marks().has_any()) storage_.marks().find(edge_, lent.span, lent.marks);
  lent.shown.show(lent.marks);

  loan.data = storage_.ring(edge_).at(lent.span.first);
  loan.position = lent.span.first;
  loan.frames = lent.span.frames;
  loan.frame_bytes = frame_bytes_;
  loan.stream = queue_->stream();

  loan.marks = lent.shown.data();
  loan.mark_count = lent.shown.count();
}

int AppEndpoint::acquire(std::int64_t frames, std::chrono::duration<double> timeout, mr_loan& loan) {
  if (frames < 0 || frames > max_frames_) {
    throw ConfigError(text("stage '", stage_.name, "' lends up to ", max_frames_, " frames at a time, not ", frames,
                           frames > 0 ? "; raise its max_frames" : ""));
  }
  Lock lock(shared_.mutex);
  const auto refuse_second_loan = [&] {
    if (is_source() && out_ > 0) throw ConfigError(text("stage '", stage_.name, "' has a loan out; commit that first"));
  };
  refuse_second_loan();
  count_time();
  wanted_.push_back(frames);
  const bool answered = await_answer(lock, frames, timeout);
  wanted_.erase(std::ranges::find(wanted_, frames));
  last_call_ = attended_ = Clock::now();
  if (!answered) return MR_TIMEOUT;
  if (has_ended() || available() == 0) return outcome();
  refuse_second_loan();

  describe(loans_.emplace_back(Lent{{next_, frames > 0 ? std::min(frames, available()) : available()}}), loan);
  ++out_;
  if (is_source()) {
    if (!first_loan_) first_loan_ = last_call_;
  } else {
    shared_.schedule.account(chain_).frames_in = next_ += loan.frames;
    shared_.wake();
  }
  return MR_OK;
}

AppEndpoint::Lent& AppEndpoint::find_out(const mr_loan& loan) {
  const auto found = std::ranges::find_if(loans_, [&](const Lent& lent) {
    return lent.state == Lent::State::out && lent.span.first == loan.position &&
           storage_.ring(edge_).at(loan.position) == loan.data;
  });
  if (found == loans_.end())
    throw ConfigError(text("stage '", stage_.name, "' has not lent that, or has it back already"));
  return *found;
}

/// Queues what must follow the program's own work on a loan.
void AppEndpoint::finish_work(const mr_loan& loan, Span offered, std::int64_t frames, std::unique_ptr<Event>& event) {
  const std::scoped_lock lock(queue_mutex_);
  const auto settle = [&] {
    storage_.ring(edge_).settle(offered.first, frames, frames,
                                [&](void* to, const void* from, std::int64_t bytes) { queue_->copy(to, from, bytes); });
  };
  if (!is_on_gpu()) return settle();
  Backend& gpu = storage_.backend(Place::gpu);
  gpu.run_attached([&] {
    queue_->wait_for_stream(loan.stream);
    settle();
    if (!event) event = gpu.make_event(false);
    queue_->record(*event);
  });
}

int AppEndpoint::give_back(const mr_loan& loan, std::int64_t frames) {
  Lock lock(shared_.mutex);
  Lent& lent = find_out(loan);
  if (frames < 0 || frames > lent.span.frames)
    throw ConfigError(
        text("stage '", stage_.name, "': cannot commit ", frames, " frames of a loan of ", lent.span.frames));
  count_time();
  if (is_source() ? has_ended() : shared_.schedule.has_finished(chain_)) {
    --out_;
    lent.state = Lent::State::refused;
    shared_.schedule.account(chain_).unclaimed += frames;
    return frames > 0 ? outcome() : MR_OK;
  }
  lent.state = Lent::State::returning;
  if (!spare_events_.empty()) {
    lent.event = std::move(spare_events_.back());
    spare_events_.pop_back();
  }
  lock.unlock();
  try {
    finish_work(loan, lent.span, frames, lent.event);
    lock.lock();
  } catch (const std::exception& failure) {
    lock.lock();
    give_up(detail::cause_of(failure));
  }
  --out_;
  lent.state = Lent::State::back;
  if (is_source()) {
    lent.is_short = std::exchange(lent.span.frames, frames) > frames;
    next_ += frames;
  }
  if (shared_.schedule.has_finished(chain_)) {
    shared_.schedule.account(chain_).unclaimed += frames;
    return shared_.error.empty() ? MR_OK : outcome();
  }
  while (!is_on_gpu() && !loans_.empty() && loans_.front().state == Lent::State::back) retire_oldest();
  returned_.notify_one();
  shared_.wake();
  return MR_OK;
}

void AppEndpoint::retire_oldest() {
  Lent& oldest = loans_.front();
  shared_.schedule.advance(chain_, oldest.span.first + oldest.span.frames);
  if (oldest.event) spare_events_.push_back(std::move(oldest.event));
  loans_.pop_front();
}

void AppEndpoint::give_up(const std::string& reason) {
  if (shared_.error.empty()) shared_.error = text("stage '", stage_.name, "': ", reason);
  if (!shared_.schedule.has_finished(chain_)) shared_.schedule.close(chain_, true);
  shared_.wake();
}

void AppEndpoint::follow_gpu() {
  Lock lock(shared_.mutex, std::defer_lock);
  try {
    storage_.backend(Place::gpu).attach();
    for (lock.lock();; shared_.wake()) {
      returned_.wait(lock, [&] {
        return shared_.schedule.has_finished(chain_) || (!loans_.empty() && loans_.front().state == Lent::State::back);
      });
      if (shared_.schedule.has_finished(chain_)) return;
      Event& event = *loans_.front().event;
      lock.unlock();
      await(event);
      lock.lock();
      if (!shared_.schedule.has_finished(chain_)) retire_oldest();
    }
  } catch (const std::exception& failure) {
    if (!lock.owns_lock()) lock.lock();
    give_up(detail::cause_of(failure));
  }
}

void AppEndpoint::close(bool abandon) {
  const Lock lock(shared_.mutex);
  is_closed_ = true;
  is_abandoned_ |= abandon;
  shared_.wake();
}

bool AppEndpoint::is_over() const {
  if (is_source()) return has_ended() && (loans_.empty() || loans_.front().state <= Lent::State::refused);
  // Nothing may be written over a loan, so with one out, a sink ends only after its writer.
  if (is_closed_ && (loans_.empty() || is_abandoned_)) return true;
  return shared_.schedule.has_all(chain_) && (is_closed_ || available() == 0);
}

bool AppEndpoint::update() {
  Schedule& schedule = shared_.schedule;
  bool has_changed = false;
  if (!schedule.has_finished(chain_)) {
    has_changed = !is_source() && is_closed_ && !loans_.empty() && schedule.cut_off(chain_);
    if (is_over()) schedule.close(chain_, false);
    has_changed |= schedule.has_finished(chain_);
  }
  if (schedule.has_finished(chain_)) returned_.notify_one();
  if (std::ranges::any_of(wanted_, [&](std::int64_t frames) { return can_answer(frames); })) {
    ++answers_;
    answerable_.notify_all();
  }
  return has_changed;
}

void AppEndpoint::watch() {
  Lock lock(shared_.mutex);
  if (is_source() || has_ended() || available() == 0 || !wanted_.empty() || out_ > 0) attended_ = Clock::now();
  if (Clock::now() - attended_ < patience || std::exchange(has_warned_, true)) return;
  lock.unlock();
  log_(MR_LOG_WARNING, text("stage '", stage_.name, "': its frames have not been read for ", patience.count(),
                            " s, and the run waits for that; read them, on another thread if need be, or close it"));
}

}  // namespace millrace
