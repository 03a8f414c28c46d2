// New values for live parameters, and when they are to hold: the entries of `schedule`, and commands to a run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/override.hpp"
#include "config/variables.hpp"

namespace millrace {

/// A place in a stream.
struct When {
  enum class Kind : std::uint8_t { frame, since_start, utc };

  Kind kind = Kind::frame;
  /// Frames, nanoseconds since the stream's start, or nanoseconds since 1970 UTC.
  long double count = 0;
  std::string written{};
  Location where{};
};

/// Settings that are taken together or not at all.
struct ChangeRequest {
  std::vector<Override> settings;
  std::optional<When> at{};  ///< If it is not set, they hold as soon as they can.
};

/// Reads 48000, 2.5s or 2024-01-01T12:00:00.25Z. Throws ConfigError.
When parse_when(const std::string& written, const Location& where);

/// Reads {at: WHEN, set: {STAGE.param: VALUE}}, where `at` is optional and `set` may be a list of STAGE.param=VALUE.
/// Throws ConfigError.
ChangeRequest read_change_request(Node entry);

/// Reads a config's `schedule`, and leaves out the entries that it adds a problem for.
std::vector<ChangeRequest> read_schedule(Node schedule, Variables& variables, Problems& problems);

}  // namespace millrace
