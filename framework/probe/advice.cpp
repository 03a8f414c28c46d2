#include "probe/advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <millrace/stage/error.hpp>

#include "report/folders_advice.hpp"
#include "report/units.hpp"

namespace millrace {
namespace {

// Rates this close are the same, given how they vary.
constexpr double same_rate_ratio = 0.9;

std::string rate(double bytes_per_s) { return fmt::format("{:.1f} GB/s", bytes_per_s * 1e-9); }
std::string threads(int count) { return text(count, count == 1 ? " thread" : " threads"); }

double to_gpu(const TransferRates& copies) { return std::max(copies.pinned.to_gpu, copies.pageable.to_gpu); }
const TransferRates& fastest(const GpuMeasurements& gpu) {
  return *std::ranges::max_element(gpu.transfers, {}, to_gpu);
}

void advise_on_link(const GpuMeasurements& gpu, Strings& all) {
  const TransferRates& best = fastest(gpu);
  all.push_back(text("Nothing reaches the GPU faster than ", rate(to_gpu(best)), ", or ",
                     rate(std::max(best.pinned.both, best.pageable.both)),
                     " while as much comes back. Send narrow samples, and reduce them before d2h."));
  const PciLink& link = gpu.link;
  if (link.lanes > 0 && link.gigatransfers > 0 &&
      (link.lanes < link.max_lanes || link.gigatransfers < link.max_gigatransfers)) {
    all.push_back(text("The PCIe link runs at ", link.gigatransfers, " GT/s x", link.lanes, ", and the card can do ",
                       link.max_gigatransfers, " GT/s x", link.max_lanes,
                       ". Look at its slot and the firmware's settings."));
  }
  const auto enough = std::ranges::find_if(
      gpu.transfers, [&](const TransferRates& copies) { return to_gpu(copies) >= 0.8 * to_gpu(best); });
  all.push_back(text("Copies need ", binary_size(enough->bytes),
                     " to reach 80% of that rate. Set engine.block below that only for less delay."));
}

void advise_on_pinning(const Measurements& measured, const GpuMeasurements& gpu, Strings& all) {
  if (!gpu.pin_error.empty()) {
    all.push_back(text("Pinning was refused (", gpu.pin_error,
                       "), so runs use pageable memory. Raise the limit on locked memory, or the container's."));
    return;
  }
  const TransferRates& large = gpu.transfers.back();
  if (large.pageable.to_gpu >= same_rate_ratio * large.pinned.to_gpu) {
    const bool is_link_slow = measured.host.front().copy >= large.pinned.to_gpu;
    all.push_back(text("Pinned memory is no faster here, since ",
                       is_link_slow ? text("one core copies into the driver's own pinned buffer, at ",
                                           rate(measured.host.front().copy), ", faster than the link takes it")
                                    : "the GPU reaches pageable memory directly",
                       ". Keep engine.memory at pinned all the same: only then do copies overlap other work."));
  } else {
    all.push_back(
        fmt::format("Pinned memory is {:.1f} times as fast as pageable for large copies. Keep engine.memory at pinned.",
                    large.pinned.to_gpu / large.pageable.to_gpu));
  }
  const auto even = std::ranges::find_if(gpu.transfers, [](const TransferRates& copies) {
    return copies.pinned.to_gpu >= same_rate_ratio * copies.pageable.to_gpu;
  });
  if (even != gpu.transfers.begin() && even != gpu.transfers.end()) {
    all.push_back(text("Below ", binary_size(even->bytes),
                       " pageable copies win, since the driver sends so little along with its commands. For blocks "
                       "that small, try engine.memory: mapped, which makes no copy."));
  }
}

void advise_on_reads(const Measurements& measured, Strings& all) {
  const auto from_file = [&](const HostRates& rates) {
    return std::max(rates.file_read, measured.gpu ? rates.file_map : 0);
  };
  const HostRates& best = *std::ranges::max_element(measured.host, {}, from_file);
  if (best.file_read == 0)
    return all.push_back(text("File reads were not measured, since ", measured.no_file_reason, "."));
  const double link = measured.gpu ? to_gpu(fastest(*measured.gpu)) : 0;
  const auto enough = std::ranges::find_if(
      measured.host, [&](const HostRates& rates) { return from_file(rates) >= same_rate_ratio * link; });
  if (measured.gpu && enough != measured.host.end()) {
    all.push_back(text("A cached file is read about as fast as the link takes it with ", threads(enough->threads),
                       ". Keep engine.threads near that or above; auto is nearly all cores, up to 15."));
  } else {
    all.push_back(text("A cached file is read at ", rate(from_file(best)), " at best, with ", threads(best.threads),
                       measured.gpu ? ". That, and not the link, limits a pipeline that reads a file, unless it is "
                                      "quicker to pin the file's pages, which a run on few cores tries."
                                    : "."));
  }
}

/// Files vary more, so one way of using them must be this many times as fast as another to count as faster.
constexpr double clearly_faster = 1.25;

std::string file_rate(double bytes_per_s) { return with_prefix(bytes_per_s, "B/s", 3); }

std::string advice_on_reading(const FolderRates& folder, double link) {
  const double cached = link > 0 ? std::min(link, folder.cached_read_all) : folder.cached_read_all;
  std::string advice = text("Reading from '", folder.path, "': ");
  if (folder.disk_read > 0 && folder.disk_read * clearly_faster < cached)
    advice +=
        text("the disk limits a file that is not cached to ", file_rate(folder.disk_read), ". For a cached one, ");
  if (cached < folder.cached_read_all) return text(advice, "the link to the GPU is the limit.");
  const bool scales = folder.cached_read_all >= 0.6 * folder.threads * folder.cached_read_one;
  return text(
      advice, "the limit is ", file_rate(cached), ", on ", count_of_cores(folder.threads),
      scales ? "; more cores should read faster." : text("; one reads ", file_rate(folder.cached_read_one), "."),
      link > 0 ? " A long file may reach the GPU faster than that, by being mapped or pinned." : "");
}

std::string advice_on_writing(const FolderRates& folder) {
  const std::string lead = text("Writing to '", folder.path, "': ");
  const bool has_disk = folder.disk_write > 0;
  if (has_disk && folder.disk_write < clearly_faster * folder.write_one_file) {
    const std::string finding = folder.disk_write > folder.write_one_file
                                    ? text("one file and the disk both take about ", file_rate(folder.write_one_file))
                                    : text("the disk limits a long recording to ", file_rate(folder.disk_write));
    return text(lead, finding, ". For more, ", folders_on_disks_advice, ".");
  }
  const std::string one_file = text(lead, "one file is limited to ", file_rate(folder.write_one_file));
  const double several = has_disk ? std::min(folder.disk_write, folder.write_files) : folder.write_files;
  const std::string direct =
      has_disk ? text(" The disk takes ", file_rate(folder.disk_write), ", so try `direct: true`.") : "";
  if (several >= clearly_faster * folder.write_one_file)
    return text(one_file, ". ", folders_for_files_advice, ", at up to ", file_rate(several), ".", direct);
  return text(one_file, folder.threads == 1 ? ", on the one core that is allowed." : ", and several take little more.",
              direct);
}

}  // namespace

Strings tuning_advice(const Measurements& measured) {
  Strings all;
  if (measured.gpu) {
    advise_on_link(*measured.gpu, all);
    advise_on_pinning(measured, *measured.gpu, all);
  } else {
    all.push_back(text("No GPU was measured, since ", measured.no_gpu_reason, ". Pipelines run on the CPU, with ",
                       threads(measured.cores), " unless engine.threads is set."));
  }
  advise_on_reads(measured, all);
  if (measured.folder) {
    all.push_back(advice_on_reading(*measured.folder, measured.gpu ? to_gpu(fastest(*measured.gpu)) : 0));
    all.push_back(advice_on_writing(*measured.folder));
  }
  return all;
}

}  // namespace millrace
