// What `pipeline probe` measures. Rates are bytes a second.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "probe/folder_rates.hpp"

namespace millrace {

struct LinkRates {
  double to_gpu = 0;
  double from_gpu = 0;
  double both = 0;  ///< Each way, with both at once.
};

struct TransferRates {
  std::int64_t bytes = 0;  ///< The size of one copy.
  LinkRates pinned{};      ///< All 0 if pinning was refused.
  LinkRates pageable{};
  double on_gpu = 0;
};

/// The speed and width of a PCIe link. They are 0 where the system does not say, as in many virtual machines.
struct PciLink {
  double gigatransfers = 0;
  int lanes = 0;
  double max_gigatransfers = 0;
  int max_lanes = 0;
};

struct GpuMeasurements {
  std::string name;
  PciLink link{};
  std::string pin_error{};
  std::vector<TransferRates> transfers{};  ///< From small to large.
};

struct HostRates {
  int threads = 0;
  double copy = 0;
  double file_read = 0;  ///< Reading a cached file; 0 if none could be made.
  double file_map = 0;   ///< Copying it from a mapping, as for a GPU; 0 if that is refused.
};

struct Measurements {
  std::string cpu;
  int cores = 0;
  std::int64_t host_bytes = 0;
  std::vector<HostRates> host{};  ///< From one thread to all.
  std::string no_file_reason{};
  std::optional<GpuMeasurements> gpu{};
  std::string no_gpu_reason{};
  std::optional<FolderRates> folder{};
};

/// Fills in the rates, for copies from 1 KiB to `max_bytes`.
void measure_transfers(Backend& backend, std::int64_t max_bytes, GpuMeasurements& measured);
/// Takes a few seconds, and writes a temporary file of up to 1 GiB. With a folder, see measure_folder too.
Measurements measure_machine(int device, const std::optional<std::string>& folder);

}  // namespace millrace
