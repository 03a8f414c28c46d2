#include "probe/findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <millrace/stage/error.hpp>
#include <nlohmann/json.hpp>

#include "report/columns.hpp"
#include "report/units.hpp"

namespace millrace {
namespace {

using Json = nlohmann::ordered_json;

// Rates this close are the same, given how they vary.
constexpr double nearly = 0.9;

std::string rate(double bytes_per_s) { return fmt::format("{:.1f} GB/s", bytes_per_s * 1e-9); }
std::string threads(int count) { return text(count, count == 1 ? " thread" : " threads"); }

double to_gpu(const Transfers& copies) { return std::max(copies.pinned.to_gpu, copies.pageable.to_gpu); }
const Transfers& fastest(const GpuSurvey& gpu) { return *std::ranges::max_element(gpu.transfers, {}, to_gpu); }
const HostRates& fastest_reads(const Survey& survey) {
  return *std::ranges::max_element(survey.host, {}, &HostRates::file_read);
}

void judge_link(const GpuSurvey& gpu, Strings& all) {
  const Transfers& best = fastest(gpu);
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
      gpu.transfers, [&](const Transfers& copies) { return to_gpu(copies) >= 0.8 * to_gpu(best); });
  all.push_back(text("Copies need ", binary_size(enough->bytes),
                     " to reach 80% of that rate. Set engine.block below that only for less delay."));
}

void judge_pinning(const Survey& survey, const GpuSurvey& gpu, Strings& all) {
  if (!gpu.pin_refusal.empty()) {
    all.push_back(text("Pinning was refused (", gpu.pin_refusal,
                       "), so runs use pageable memory. Raise the limit on locked memory, or the container's."));
    return;
  }
  const Transfers& large = gpu.transfers.back();
  if (large.pageable.to_gpu >= nearly * large.pinned.to_gpu) {
    const bool is_link_slow = survey.host.front().copy >= large.pinned.to_gpu;
    all.push_back(text("Pinned memory is no faster here, since ",
                       is_link_slow ? text("one core copies into the driver's own pinned buffer, at ",
                                           rate(survey.host.front().copy), ", faster than the link takes it")
                                    : "the GPU reaches pageable memory directly",
                       ". Keep engine.memory at pinned all the same: only then do copies overlap other work."));
  } else {
    all.push_back(
        fmt::format("Pinned memory is {:.1f} times as fast as pageable for large copies. Keep engine.memory at pinned.",
                    large.pinned.to_gpu / large.pageable.to_gpu));
  }
  const auto even = std::ranges::find_if(
      gpu.transfers, [](const Transfers& copies) { return copies.pinned.to_gpu >= nearly * copies.pageable.to_gpu; });
  if (even != gpu.transfers.begin() && even != gpu.transfers.end()) {
    all.push_back(text("Below ", binary_size(even->bytes),
                       " pageable copies win, since the driver sends so little along with its commands. For blocks "
                       "that small, try engine.memory: mapped, which makes no copy."));
  }
}

void judge_reads(const Survey& survey, Strings& all) {
  const HostRates& best = fastest_reads(survey);
  if (best.file_read == 0)
    return all.push_back(text("File reads were not measured, since ", survey.no_file_reason, "."));
  const double link = survey.gpu ? to_gpu(fastest(*survey.gpu)) : 0;
  const auto enough =
      std::ranges::find_if(survey.host, [&](const HostRates& rates) { return rates.file_read >= nearly * link; });
  if (survey.gpu && enough != survey.host.end()) {
    all.push_back(text("A cached file is read about as fast as the link takes it with ", threads(enough->threads),
                       ". Keep engine.threads near that or above; auto is all cores but one, up to 15."));
  } else {
    all.push_back(text("A cached file is read at ", rate(best.file_read), " at best, with ", threads(best.threads),
                       survey.gpu ? ". That, and not the link, limits a pipeline that reads a file." : "."));
  }
}

Json link_json(const LinkRates& rates) {
  return {{"h2d", rates.to_gpu}, {"d2h", rates.from_gpu}, {"both", rates.both}};
}

}  // namespace

Strings findings(const Survey& survey) {
  Strings all;
  if (survey.gpu) {
    judge_link(*survey.gpu, all);
    judge_pinning(survey, *survey.gpu, all);
  } else {
    all.push_back(text("No GPU was measured, since ", survey.no_gpu_reason, ". Pipelines run on the CPU, with ",
                       threads(survey.cores), " unless engine.threads is set."));
  }
  judge_reads(survey, all);
  return all;
}

std::string survey_table(const Survey& survey) {
  const auto cell = [](double value) { return value > 0 ? fmt::format("{:.2f}", value * 1e-9) : "-"; };
  std::vector<Strings> rows{{"threads", "copy", "cached file"}};
  for (const HostRates& rates : survey.host)
    rows.push_back({text(rates.threads), cell(rates.copy), cell(rates.file_read)});
  std::string page = text("host: ", survey.cpu, "; this process may use ", survey.cores,
                          survey.cores == 1 ? " core and " : " cores and ", binary_size(survey.host_bytes),
                          ". In GB/s:\n", columns(rows, "rrr", "  "));
  if (survey.gpu) {
    rows = {{"", "pinned", "", "", "pageable"}, {"size", "h2d", "d2h", "both", "h2d", "d2h", "both", "on the GPU"}};
    for (const auto& [bytes, pinned, pageable, on_gpu] : survey.gpu->transfers) {
      rows.push_back({binary_size(bytes), cell(pinned.to_gpu), cell(pinned.from_gpu), cell(pinned.both),
                      cell(pageable.to_gpu), cell(pageable.from_gpu), cell(pageable.both), cell(on_gpu)});
    }
    const PciLink& link = survey.gpu->link;
    page += text("\nGPU: ", survey.gpu->name, ", on ",
                 link.lanes > 0 && link.gigatransfers > 0 ? text("PCIe ", link.gigatransfers, " GT/s x", link.lanes)
                                                          : "a link that the system does not describe",
                 ". In GB/s; both is each way:\n", columns(rows, "rrrrrrrr", "  "));
  }
  return text(page, "\n", join(findings(survey), "\n"), "\n");
}

std::string survey_json(const Survey& survey) {
  Json all{
      {"schema", 1},           {"cpu", survey.cpu}, {"cores", survey.cores},       {"memory_bytes", survey.host_bytes},
      {"host", Json::array()}, {"gpu", nullptr},    {"findings", findings(survey)}};
  for (const HostRates& rates : survey.host)
    all["host"].push_back({{"threads", rates.threads}, {"copy", rates.copy}, {"file_read", rates.file_read}});
  if (survey.gpu) {
    const PciLink& link = survey.gpu->link;
    all["gpu"] = {{"name", survey.gpu->name},
                  {"link",
                   {{"gt_per_s", link.gigatransfers},
                    {"lanes", link.lanes},
                    {"max_gt_per_s", link.max_gigatransfers},
                    {"max_lanes", link.max_lanes}}}};
    for (const auto& [bytes, pinned, pageable, on_gpu] : survey.gpu->transfers) {
      all["gpu"]["transfers"].push_back(
          {{"bytes", bytes}, {"pinned", link_json(pinned)}, {"pageable", link_json(pageable)}, {"on_gpu", on_gpu}});
    }
  }
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace millrace
