// Shows a run's progress while it goes on.
#pragma once

#include <deque>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "runtime/run.hpp"
#include "serve/metrics_server.hpp"

namespace millrace {

/// Keeps the terminal's table, the log's status lines and the metrics server up to date.
class LiveStatus {
 public:
  /// `server` may be null.
  LiveStatus(Run& run, Console& console, const Options& options, MetricsServer* server)
      : run_(run), console_(console), options_(options), server_(server) {}

  /// Call it a few times a second.
  void refresh();

 private:
  Run& run_;
  Console& console_;
  const Options& options_;
  MetricsServer* server_;
  std::deque<Statistics> earlier_;  ///< The statistics of the last few refreshes, which rates are taken over.
  Statistics logged_;
  Clock::time_point logged_at_ = Clock::now();
};

}  // namespace millrace
