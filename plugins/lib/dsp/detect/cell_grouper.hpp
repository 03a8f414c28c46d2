// Joins cells that are neighbours in time and along each axis, as they stream by.
#pragma once

#include <millrace/plugin.h>

#include <array>
#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

namespace millrace {

struct GroupingAxis {
  std::int64_t length = 1;
  std::int64_t reach = 1;
  /// Where each index lies, from 0, unless that is the index itself. Two indices are as far apart as their places.
  std::vector<std::int32_t> places{};
  bool wraps = false;  ///< Its first place follows its last.

  /// How many places it spans.
  std::int64_t extent() const;
};

/// Times are in any one unit.
struct GroupingRules {
  std::vector<GroupingAxis> axes;
  double frame_period = 1;
  std::optional<double> gap{};  ///< One frame, if not given.
  /// A group ends before the frame that would make it longer than this.
  double max_duration = std::numeric_limits<double>::infinity();
  std::int64_t min_count = 1;
  std::optional<double> min_value{};
  /// Groups leave in order of time, so an open one holds back all that began after it. If more than this many are open
  /// or held back, the oldest is ended.
  std::int64_t max_held = 1 << 16;
  /// The oldest is also ended if it does not meet the rules yet, and has held back one that does for this long.
  double max_hold = std::numeric_limits<double>::infinity();
};

struct CellGroup {
  using Places = std::array<std::int32_t, MR_MAX_RANK>;

  double first_time, last_time;
  /// The peak is the earliest cell with the highest value, and then the lowest in place. NaN is below any number.
  double peak_time, peak_value;
  std::int64_t count;
  /// Along an axis that wraps, a group runs up from `low` to `high`, which is the less if it passes the end. One that
  /// is joined all the way round has the first place and the last.
  Places peak, low, high;
};

/// Finds the connected groups of a stream of cells. They do not depend on how often `advance` is called.
///
/// A grid has each cell's latest time and group, and a bit that says whether that may be recent, so that empty
/// neighbours cost little. Groups that meet are merged as in union-find. Memory does not grow with the stream.
class CellGrouper {
 public:
  /// Is given each group that has ended and meets the rules, in order of their first cells.
  using Sink = std::function<void(const CellGroup&)>;

  CellGrouper(GroupingRules rules, Sink sink);

  /// Its grid, and as many groups as it may hold.
  static std::int64_t bytes_for(const GroupingRules& rules);
  /// How many more groups it may give, over any stretch of calls, than it is given cells.
  static std::int64_t most_held(const GroupingRules& rules) { return rules.max_held + 1; }

  /// `index` is flat, and must lie within the axes. If time goes back, all groups end.
  void add(double time, std::int64_t index, double value);
  /// No cell before this time will come.
  void advance(double time);
  /// Ends all groups. Later cells start afresh.
  void end_all();
  /// Ends all groups, too.
  void set_frame_period(double period);

  /// The start of the earliest group that has not been given yet, or infinity.
  double earliest_held() const;
  /// That group, if it meets the rules already. Otherwise null.
  const CellGroup* earliest_if_certain() const;
  double duration_of(const CellGroup& group) const;
  /// How many groups a limit has ended although a later cell would have joined them. One that was below `min_value`
  /// counts only if what follows it is not.
  std::int64_t groups_cut() const { return groups_cut_; }

 private:
  enum class State : std::uint8_t { open, merged, complete, cut, cut_and_counted };
  using Hook = boost::intrusive::list_member_hook<>;

  /// It is free once it is in neither list.
  struct Node {
    State state = State::open;
    bool follows_weak_cut = false;
    Node* parent = nullptr;   ///< If it is merged.
    std::int64_t number = 0;  ///< Counts groups as they begin.
    Hook recent, held;
    CellGroup group{};
  };

  template <Hook Node::* Member>
  using List = boost::intrusive::list<Node, boost::intrusive::member_hook<Node, Hook, Member>>;

  /// Where cells lie in memory. Empty ones lie between the rows and round them all, so none has a neighbour outside.
  struct Grid {
    explicit Grid(const std::vector<GroupingAxis>& axes);

    std::array<std::int64_t, MR_MAX_RANK> strides{}, reaches{};
    std::array<std::int64_t, MR_MAX_RANK> periods{};  ///< The extent of each axis that wraps, and else 0.
    std::int64_t origin = 0;
    std::int64_t cells = 1;
  };

  struct Cell {
    double time = 0;
    Node* node = nullptr;
  };

  /// Cells of one frame along the last axis, each within reach of the one before. They are joined to others at once.
  struct Run {
    CellGroup group{};
    std::int64_t row_index = 0;  ///< The flat index at which its row begins.
    std::int64_t row_cell = 0;   ///< The same in the grid.
    bool has_rows_round_an_end = false;
    std::vector<std::int32_t> places;
    Node* joined = nullptr;
    bool follows_weak_cut = false;  ///< It would have joined a group that was cut below `min_value`.
  };

  double slack_at(double time) const;
  bool is_strong(const CellGroup& group) const { return !rules_.min_value || group.peak_value >= *rules_.min_value; }
  bool meets_rules(const CellGroup& group) const { return group.count >= rules_.min_count && is_strong(group); }
  bool holds_back_since(double time) const;
  void find_row(std::int64_t index);
  void list_near_rows(std::vector<std::int64_t>& rows, bool wraps) const;
  void end_run();
  void join_neighbours();
  void join_places(const std::vector<std::int64_t>& rows, std::int64_t low, std::int64_t high);
  bool join_cell(std::int64_t at);
  void join(Node& node);
  void widen(CellGroup& group, const CellGroup& other) const;
  void absorb(CellGroup& group, const CellGroup& other) const;
  void give(CellGroup& group) const;
  Node& begin_group();
  void touch(Node& node);
  void expire_before(double time);
  void end_group(Node& node, State state);
  void stop_holding(Node& node);

  GroupingRules rules_;
  Sink sink_;
  int last_axis_ = 0;
  Grid grid_;
  bool wraps_ = false;                      ///< Along any axis.
  std::vector<std::int64_t> near_rows_;     ///< How far each row that is within reach of another lies from it.
  std::vector<std::int64_t> wrapped_rows_;  ///< The same for the run's row, if it has rows round an end.
  std::vector<Cell> cells_;
  std::vector<std::uint64_t> may_be_recent_;
  std::deque<Node> nodes_;
  std::vector<Node*> free_;
  List<&Node::recent> recent_;  ///< Those that recent cells may lead to, in order of their last times.
  List<&Node::held> held_;      ///< Those that are open or wait to be given, in order of their numbers.
  Run run_;
  double now_ = -std::numeric_limits<double>::infinity();
  double recent_from_ = now_;
  std::int64_t groups_begun_ = 0;
  std::int64_t groups_cut_ = 0;
};

}  // namespace millrace
