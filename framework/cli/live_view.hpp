#pragma once

#include <deque>

#include "cli/console.hpp"
#include "cli/options.hpp"
#include "runtime/run.hpp"
#include "serve/site.hpp"

namespace millrace {

/// Keeps the terminal's table, the log's status lines and the site up to date.
class LiveView {
 public:
  /// `site` may be null.
  LiveView(Run& run, Console& console, const Options& options, Site* site)
      : run_(run), console_(console), options_(options), site_(site) {}

  /// A few times a second.
  void refresh();

 private:
  Run& run_;
  Console& console_;
  const Options& options_;
  Site* site_;
  std::deque<Statistics> earlier_;  ///< Of the last second or two.
  Statistics logged_;
  Clock::time_point logged_at_ = Clock::now();
};

}  // namespace millrace
