#pragma once

#include <barrier>
#include <exception>
#include <memory>
#include <millrace/stage/stream.hpp>
#include <thread>
#include <vector>

#include "lib/packets/feed.hpp"

namespace millrace {

/// Runs each feed's rounds on a thread of its own. The first feed's is the caller's.
class Team {
 public:
  /// `cpus` has a core for each feed, or is empty.
  Team(std::vector<std::unique_ptr<Feed>> feeds, Shape cpus);
  ~Team();

  void run(const Round& round);

  std::size_t size() const { return members_.size(); }
  Feed& feed(std::size_t index) const { return *members_[index].feed; }
  /// As its last round ended.
  Feed::State state(std::size_t index) const { return members_[index].state; }

 private:
  struct Member {
    std::unique_ptr<Feed> feed;
    Feed::State state = Feed::State::drained;
    std::exception_ptr failure{};
    bool is_pinned = false;
  };

  void work(std::size_t index);
  void dismiss();

  std::vector<Member> members_;
  Shape cpus_;
  Round round_;
  bool is_over_ = false;
  std::barrier<> barrier_;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace
