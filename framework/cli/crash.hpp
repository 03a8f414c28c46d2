// Names the stage that a crash happens in, on the way down.
#pragma once

namespace millrace {

void catch_crashes();

/// While one of these lives, a thread that crashes rings the bell and waits a moment, so that the thread which made
/// this can write the report.
class CrashWitness {
 public:
  CrashWitness();
  CrashWitness(const CrashWitness&) = delete;
  CrashWitness& operator=(const CrashWitness&) = delete;
  ~CrashWitness();

  /// Null if there has been no crash.
  static const char* cause();
  /// Lets the crash take its course.
  [[noreturn]] static void let_go();
};

}  // namespace millrace
