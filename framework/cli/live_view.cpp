#include "cli/live_view.hpp"

#include "report/live_report.hpp"

namespace millrace {
namespace {

/// Enough to even out blocks that come a few a second.
constexpr std::size_t refreshes_averaged = 8;

}  // namespace

void LiveView::refresh() {
  const bool is_read = console_.catch_up();
  const Console::Size room = console_.room();
  const bool logs =
      room.width == 0 && std::chrono::duration<double>(Clock::now() - logged_at_).count() >= options_.interval_s;
  if (room.width == 0 && !logs && site_ == nullptr) return;
  const Statistics now = run_.statistics();
  const Statistics recent = earlier_.empty() ? now : since(earlier_.front(), now);
  if (earlier_.size() == refreshes_averaged) earlier_.pop_front();
  earlier_.push_back(now);
  if (site_ != nullptr) site_->post(now, recent);
  if (!is_read) return;
  if (room.width > 0) console_.show(live_table(now, recent, options_.duration_s, room.width, room.height));
  if (!logs) return;
  console_.log()(MR_LOG_INFO, status_line(now, since(logged_, now)));
  logged_ = now;
  logged_at_ = Clock::now();
}

}  // namespace millrace
