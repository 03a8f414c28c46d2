#include "cli/live_status.hpp"

#include "report/live_report.hpp"

namespace millrace {
namespace {

/// Enough to even out blocks that come a few a second.
constexpr std::size_t refreshes_averaged = 8;

}  // namespace

void LiveStatus::refresh() {
  const bool is_read = console_.flush_log();
  const Console::Size table_size = console_.table_size();
  const bool logs =
      table_size.width == 0 && std::chrono::duration<double>(Clock::now() - logged_at_).count() >= options_.interval_s;
  if (table_size.width == 0 && !logs && server_ == nullptr) return;
  const Statistics now = run_.statistics();
  const Statistics recent = earlier_.empty() ? now : since(earlier_.front(), now);
  if (earlier_.size() == refreshes_averaged) earlier_.pop_front();
  earlier_.push_back(now);
  if (server_ != nullptr) server_->publish(now, recent);
  if (!is_read) return;
  if (table_size.width > 0)
    console_.show_table(live_table(now, recent, options_.duration_s, table_size.width, table_size.height));
  if (!logs) return;
  console_.log()(MR_LOG_INFO, status_line(now, since(logged_, now)));
  logged_ = now;
  logged_at_ = Clock::now();
}

}  // namespace millrace
