#include "lib/packets/team.hpp"

#include <pthread.h>
#include <sched.h>

namespace millrace {

Team::Team(std::vector<std::unique_ptr<Feed>> feeds, Shape cpus) : cpus_(std::move(cpus)), barrier_(std::ssize(feeds)) {
  for (std::unique_ptr<Feed>& feed : feeds) members_.push_back({std::move(feed)});
  try {
    for (std::size_t index = 1; index < size(); ++index) {
      threads_.emplace_back([this, index] {
        pthread_setname_np(pthread_self(), text("udp ", index).c_str());
        for (barrier_.arrive_and_wait(); !is_over_; barrier_.arrive_and_wait()) {
          work(index);
          barrier_.arrive_and_wait();
        }
      });
    }
  } catch (const std::system_error&) {
    dismiss();
    throw;
  }
}

Team::~Team() { dismiss(); }

void Team::dismiss() {
  is_over_ = true;
  // Also for the threads that could not be started.
  for (std::size_t absent = threads_.size(); absent < size(); ++absent) barrier_.arrive_and_drop();
  threads_.clear();
}

void Team::work(std::size_t index) {
  Member& member = members_[index];
  try {
    if (!cpus_.empty() && !std::exchange(member.is_pinned, true)) {
      cpu_set_t cores{};
      CPU_SET(cpus_[index], &cores);
      if (sched_setaffinity(0, sizeof cores, &cores) != 0)
        fail("cannot run on core ", cpus_[index], ", which this process does not have");
    }
    member.state = member.feed->pump(round_);
  } catch (const std::exception&) {
    member.failure = std::current_exception();
  }
}

void Team::run(const Round& round) {
  round_ = round;
  round_.alone = size() == 1;
  if (size() > 1) barrier_.arrive_and_wait();
  work(0);
  if (size() > 1) barrier_.arrive_and_wait();
  for (const Member& member : members_) {
    if (member.failure) std::rethrow_exception(member.failure);
  }
}

}  // namespace millrace
