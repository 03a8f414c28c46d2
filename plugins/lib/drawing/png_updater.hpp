#pragma once

#include <chrono>
#include <future>

#include "lib/drawing/figure.hpp"
#include "lib/io/atomic_file.hpp"

namespace millrace {

/// Keeps a PNG file up to date while a run goes on. Drawing takes a tenth of a second, so a thread does it.
class PngUpdater {
 public:
  using Draw = std::string (*)(const Figure&);

  PngUpdater(AtomicFile file, Draw draw) : file_(std::move(file)), draw_(draw) {}

  /// Whether it is time for another. Throws if the last one has failed.
  bool is_due();
  void begin(Figure figure);
  /// Waits, and returns the file, to be closed.
  File finish(const Figure& figure);

 private:
  using Clock = std::chrono::steady_clock;

  AtomicFile file_;
  Draw draw_;
  Clock::time_point due_ = Clock::now() + std::chrono::milliseconds(500);
  std::future<Clock::time_point> next_due_;  ///< Last, since its thread uses the others.
};

}  // namespace millrace
