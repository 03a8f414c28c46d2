#pragma once

#include <memory>
#include <mutex>

#include "runtime/observe/statistics.hpp"
#include "serve/gallery.hpp"
#include "serve/server.hpp"

namespace millrace {

/// What --metrics serves. It answers from the figures last posted, so no request comes near a lock that data waits for.
class Site {
 public:
  Site(const ServerAddress& where, std::string title, const Statistics& run);

  std::string url() const { return server_.url(); }
  Gallery& gallery() { return gallery_; }
  /// See live_report.hpp for `recent`.
  void post(const Statistics& run, const Statistics& recent);

 private:
  struct Posting {
    Statistics run;
    Statistics recent;
    Gallery::Panels panels;
    Clock::time_point time = Clock::now();
  };

  Reply answer(std::string_view target);
  std::string page_data(const Posting& posting, std::int64_t after) const;

  std::string title_;
  std::string identity_;  ///< Tells a page that another run has taken the port.
  Gallery gallery_;
  std::mutex mutex_;
  std::shared_ptr<const Posting> latest_;
  Server server_;
};

}  // namespace millrace
