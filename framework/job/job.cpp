#include "job/job.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <utility>

#include "config/problem.hpp"
#include "job/message.hpp"
#include "registry/registry.hpp"

namespace millrace {
namespace {

using namespace std::chrono_literals;

/// Tells the other ranks of a signal or a failure.
struct StopNotice {
  int signal = 0;
  std::string failure;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StopNotice, signal, failure)

/// Polls with growing pauses. MPI makes progress only while it is called, and its own waits would take a whole core.
template <class Condition>
void poll_until(Condition condition) {
  const Clock::time_point began = Clock::now();
  if (spin_until(condition, 100us)) return;
  while (!condition()) std::this_thread::sleep_for(std::min<Clock::duration>((Clock::now() - began) / 16, 5ms));
}

}  // namespace

std::string with_rank(int rank, const std::string& lines) {
  Strings marked;
  for (const std::string& line : split(lines, '\n')) marked.push_back(text("rank ", rank, ": ", line));
  return join(marked, "\n");
}

std::unique_ptr<Job> Job::join(long ranks, int (*own_signal)()) {
  if (ranks <= 1) return nullptr;
  const std::string library = library_dir() + "/mpi_transport.so";
  if (access(library.c_str(), F_OK) != 0)
    throw ConfigError(
        "it was launched as several ranks, but this Millrace was built without MPI; install Open MPI's development "
        "files, and build again");
  // Global, since Open MPI's own modules look for its symbols there.
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL);
  const void* function = handle != nullptr ? dlsym(handle, "millrace_join") : nullptr;
  if (function == nullptr)
    throw ConfigError(text("it was launched as several ranks, but MPI does not load: ", dlerror()));
  auto job = std::make_unique<Job>((*static_cast<const JoinFunction*>(function))(), own_signal);
  if (job->rank_info().ranks == ranks) return job;
  throw ConfigError(text("the launcher started ", ranks, " ranks but MPI sees ", job->rank_info().ranks,
                         "; use Open MPI's mpirun, or srun --mpi=pmix; or set MILLRACE_NO_MPI=1 to run each alone"));
}

void Job::post(int to, int tag, std::string message) {
  const Lock lock(mutex_);
  posted_.remove_if([](const Posted& posted) { return !posted.request || posted.request->is_done(); });
  Posted& posted = posted_.emplace_back(Posted{std::move(message), nullptr});
  posted.request = transport_->send(to, tag, posted.message.data(), std::ssize(posted.message));
}

std::optional<std::string> Job::poll(int from, int tag) {
  Lock lock(mutex_);
  const std::optional<Transport::PendingMessage> pending = transport_->probe(from, tag);
  if (!pending) return std::nullopt;
  std::string message(pending->bytes, '\0');
  const auto request = transport_->receive(pending->sender, tag, message.data(), pending->bytes);
  lock.unlock();
  poll_until([&] {
    const Lock polling(mutex_);
    return request->is_done();
  });
  return message;
}

void Job::await(const std::function<bool()>& condition, Clock::duration grace) {
  std::optional<Clock::time_point> failed;
  poll_until([&] {
    if (condition()) return true;
    if (!failure().empty() && !failed) failed = Clock::now();
    if (failed && Clock::now() - *failed >= grace) millrace::fail(failure());
    return false;
  });
}

std::string Job::await_message(int from, int tag, Clock::duration grace) {
  std::optional<std::string> message;
  await([&] { return (message = poll(from, tag)).has_value(); }, grace);
  return *message;
}

template <class Begin>
void Job::transfer(std::int64_t bytes, Clock::duration grace, Begin begin) {
  for (std::int64_t done = 0; done < bytes; done += Transport::max_bytes) {
    Lock lock(mutex_);
    const std::unique_ptr<Transport::Request> request = begin(done, std::min(bytes - done, Transport::max_bytes));
    lock.unlock();
    try {
      await(
          [&] {
            const Lock polling(mutex_);
            return request->is_done();
          },
          grace);
    } catch (const std::exception&) {
      has_abandoned_transfer_ = true;
      throw;
    }
  }
}

void Job::send(int to, int tag, const char* data, std::int64_t bytes, Clock::duration grace) {
  transfer(bytes, grace,
           [&](std::int64_t first, std::int64_t count) { return transport_->send(to, tag, data + first, count); });
}

void Job::receive(int from, int tag, char* data, std::int64_t bytes, Clock::duration grace) {
  transfer(bytes, grace,
           [&](std::int64_t first, std::int64_t count) { return transport_->receive(from, tag, data + first, count); });
}

std::string Job::decide_on_root(const std::string& message, const std::function<std::string(const Strings&)>& decide) {
  if (rank_info_.rank > 0) {
    post(0, decision_tag, message);
    return await_message(0, decision_tag);
  }
  Strings messages{message};
  for (int rank = 1; rank < rank_info_.ranks; ++rank) messages.push_back(await_message(rank, decision_tag));
  std::string answer = decide(messages);
  for (int rank = 1; rank < rank_info_.ranks; ++rank) post(rank, decision_tag, answer);
  return answer;
}

void Job::notify_others(int signal, const std::string& cause) {
  for (int rank = 0; rank < rank_info_.ranks; ++rank) {
    if (rank != rank_info_.rank) post(rank, notice_tag, encode(StopNotice{signal, cause}));
  }
}

/// Passes on this process's signal, and reads the notices of the others. The caller holds notice_mutex_.
void Job::exchange_notices() {
  if (stop_signal_ == 0 && own_signal_() != 0) notify_others(stop_signal_ = own_signal_(), "");
  while (const std::optional<std::string> message = poll(Transport::any_rank, notice_tag)) {
    const auto notice = decode<StopNotice>(*message);
    if (failure_.empty()) failure_ = notice.failure;
    if (stop_signal_ == 0) stop_signal_ = notice.signal;
  }
}

void Job::fail(const std::string& cause) {
  const Lock lock(notice_mutex_);
  if (!failure_.empty()) return;
  failure_ = with_rank(rank_info_.rank, cause);
  has_failed_here_ = true;
  notify_others(0, failure_);
}

std::string Job::failure() {
  const Lock lock(notice_mutex_);
  exchange_notices();
  return failure_;
}

bool Job::has_failed_here() {
  const Lock lock(notice_mutex_);
  return has_failed_here_;
}

int Job::stop_signal() {
  const Lock lock(notice_mutex_);
  exchange_notices();
  return stop_signal_;
}

void Job::leave() {
  const Lock lock(mutex_);
  transport_->leave();
}

}  // namespace millrace
