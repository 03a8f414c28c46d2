// Sums, means and extremes over runs of rows, on the CPU. A block is first reduced on its own, so that
// blocks can run in parallel. It is then joined to the blocks before it, in order.
#pragma once

#include <memory>

#include "lib/dsp/reduce/reducer.hpp"
#include "lib/dsp/reduce/row_runs.hpp"

namespace millrace {

/// A reduction of one dtype. The types of its values, totals and results are hidden, so that its loops are compiled
/// once. Any number of threads may use it at once. A function that returns a count gives the results that it saturated.
class CpuReducer {
 public:
  struct Sizes {
    std::int64_t width;  ///< Totals in a row.
    std::int64_t in_row_bytes;
    std::int64_t total_size;  ///< Of one total, in bytes.
    std::int64_t result_size;
    std::int64_t scratch_bytes;  ///< What reduce_runs needs.
  };

  explicit CpuReducer(const Sizes& sizes) : sizes_(sizes) {}
  CpuReducer(const CpuReducer&) = delete;
  CpuReducer& operator=(const CpuReducer&) = delete;
  virtual ~CpuReducer() = default;

  const Sizes& sizes() const { return sizes_; }

  /// Writes the result of each run that lies wholly in the block. The totals of the others are left in `scratch`.
  virtual std::int64_t reduce_runs(const void* in, const RowRuns& runs, void* scratch, void* out) const = 0;
  /// The totals in such a scratch of the last run, if it goes on, and of the first, if it began in an earlier block.
  static void* last_run(void* scratch) { return scratch; }
  void* first_run(void* scratch) const { return static_cast<char*>(scratch) + sizes_.width * sizes_.total_size; }

  /// Adds what reduce_runs left to `carried`, the totals of the run that earlier blocks left unfinished. Writes that
  /// run's result if it ends here. Blocks must be joined in order.
  std::int64_t join(const RowRuns& runs, void* scratch, void* carried, void* out) const;

  virtual void clear(void* totals, std::int64_t count) const = 0;
  /// Of totals [first, end).
  virtual void merge(void* totals, const void* more, std::int64_t first, std::int64_t end) const = 0;
  void copy_row(const void* totals, void* to) const;
  /// Makes a row of results from the totals of `rows` rows.
  virtual std::int64_t finish(const void* totals, std::int64_t rows, void* out) const = 0;
  /// Makes results [first, end) from totals that lack some values.
  virtual std::int64_t finish(const void* totals, const GapCorrection& correction, std::int64_t first, std::int64_t end,
                              void* out) const = 0;

 private:
  Sizes sizes_;
};

/// A CpuReducer whose totals are made from single input values, and not from pairs of them.
class CpuValueReducer : public CpuReducer {
 public:
  using CpuReducer::CpuReducer;

  /// Adds values [first, end) of an array of [outer, length, width] to totals of [outer, width].
  virtual void add_values(const void* in, std::int64_t first, std::int64_t end, std::int64_t length,
                          void* totals) const = 0;
};

/// `width` counts the real values in a row of results.
std::unique_ptr<CpuValueReducer> make_cpu_reducer(const Reduction& reduction, std::int64_t width);

}  // namespace millrace
