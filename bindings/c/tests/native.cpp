// xclmatch_xrt.hpp on the mixed virtual cards: leases, signatures and explained failures. Given a
// kernel and a binary for the NPU, it loads that together with the cards. Given a folder, it runs
// the full ELF in that.

#include <algorithm>
#include <cassert>
#include <cstring>
#include <fstream>
#include <sstream>
#include <xclmatch_xrt.hpp>

namespace {

bool journal_has(const std::string &words) {
  std::stringstream journal;
  journal << std::ifstream("virtual/journal").rdbuf();
  return journal.str().find(words) != std::string::npos;
}

void expect_error(const xclmatch::request &request, xclmatch_status status, const char *words) {
  try {
    xclmatch::load_xrt(request);
  } catch (const xclmatch::error &error) {
    std::puts(error.what());
    assert(error.status() == status && std::strstr(error.what(), words));
    assert((error.kind() == XCLMATCH_KIND_BUSY) == !!std::strstr(error.fix(), "try again"));
    return;
  }
  assert(!"the load succeeded");
}

void a_signature_is_checked_before_any_card_is_opened() {
  expect_error(xclmatch::request("vadd(float)").path("bins"), XCLMATCH_STATUS_NO_FIT, "argument 0");
  assert(!journal_has("open"));
}

void a_card_is_leased_while_it_lives() {
  for (int round = 0; round < 2; round++) {
    const auto card =
        xclmatch::load_xrt(xclmatch::request("vmul").kernel("vadd").path("bins").device("u55c"))[0];
    assert(card.address() == "0000:d8:00.1" && card.kernel("vadd").group_id(0) >= 0);
    assert(card.device().get_xclbin_uuid().to_string() == card.uuid());
    expect_error(xclmatch::request("vmul").path("bins"), XCLMATCH_STATUS_BUSY,
                 "this process itself");
  }
  assert(journal_has("0000:d8:00.1 download") && !journal_has("0000:3b:00.1 open"));
}

void kernels_that_xrt_does_not_start_load() {
  const auto cards =
      xclmatch::load_xrt(xclmatch::request("filter").kernel("counter").path("unstarted"));
  assert(cards[0].device().get_xclbin_uuid().to_string() == cards[0].uuid());
  try {
    cards[0].kernel();
    assert(!"there is a kernel");
  } catch (const std::out_of_range &error) {
    assert(std::strstr(error.what(), "only free-running or user-managed kernels"));
  }
}

void flags_keep_a_count() {
  assert(xclmatch::request("vadd").path("bins").count(2).flags(XCLMATCH_NEWEST).select().size() ==
         2);
}

void a_failure_is_explained_and_stops_no_other_card() {
  std::ofstream("virtual/0000:5e:00.1/fail") << 110;
  const auto cards = xclmatch::load_xrt("vadd", "bins");
  assert(cards.size() == 3 && cards.failures().size() == 1);
  // XRT's first log line in a process overwrites the driver's error. The next failure has it.
  assert(!std::strstr(cards.failures()[0].c_str(), "EINVAL"));
  expect_error(xclmatch::request("vadd").path("bins").device("5e:00.1"), XCLMATCH_STATUS_DEVICE,
               "the management function did not answer");
}

void a_busy_card_is_a_warning() {
  const auto held = xclmatch::request("vmul").path("bins").select();
  assert(held.warnings().empty());
  const auto cards = xclmatch::load_xrt("vadd", "bins");
  assert(cards.warnings().at(0).find("0000:d8:00.1 was left out") != std::string::npos);
}

void an_npu_loads_beside_the_cards(const char *kernel, const char *binary) {
  const auto cards =
      xclmatch::load_xrt(xclmatch::request(kernel).kernel("vmul").path(binary).path("bins"));
  assert(cards.size() == 2 && cards[0].address() == "0000:c5:00.1");
#if XCLMATCH_HAS_HW_CONTEXT
  assert(cards[0].context().get_xclbin_uuid().to_string() == cards[0].uuid());
#endif
  assert(journal_has("0000:c5:00.1 context 4 created") && journal_has("0000:c5:00.1 configure 1"));
}

void a_design_comes_with_its_instructions() {
  const auto vadd =
      xclmatch::load_xrt(xclmatch::request("MLIR_AIE").path("designs").design("vadd"));
  const xclmatch::companion own = vadd[0].companions().at(0);
  assert(own.kind == "instructions" && own.path == "designs/vadd/insts.bin" && own.fault.empty());
  assert(own.knows_buffers && own.buffers.size() == 3 && own.buffers[0].read == 256);
  assert(own.buffers[2].index == 2 && own.buffers[2].read == 0 && own.buffers[2].written == 256);
  const auto gemm = xclmatch::request("MLIR_AIE").path("designs").design("gemm").select();
  assert(gemm[0].companions().at(0).fault.find("npu4") != std::string::npos);
}

void a_full_elf_runs(const char *folder) {
  for (const char *name : {"main", "main:sequence"}) {
    const auto npu = xclmatch::load_xrt(name, folder)[0];
    const auto filled = [&npu](int value) {
      xrt::bo buffer(npu.device(), 256, xrt::bo::flags::host_only, 0);
      std::fill_n(buffer.map<int *>(), 64, value);
      buffer.sync(XCL_BO_SYNC_BO_TO_DEVICE);
      return buffer;
    };
    xrt::bo a = filled(1), b = filled(10), out = filled(0);
    assert(npu.kernel()(a, b, out).wait() == ERT_CMD_STATE_COMPLETED);
    out.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
    assert(out.map<int *>()[63] == 11);
  }
}

} // namespace

int main(int argc, char **argv) {
  if (argc == 2) {
    a_full_elf_runs(argv[1]);
    return 0;
  }
  a_signature_is_checked_before_any_card_is_opened();
  a_card_is_leased_while_it_lives();
  kernels_that_xrt_does_not_start_load();
  flags_keep_a_count();
  a_failure_is_explained_and_stops_no_other_card();
  a_busy_card_is_a_warning();
  if (argc == 3) {
    an_npu_loads_beside_the_cards(argv[1], argv[2]);
    a_design_comes_with_its_instructions();
  }
}
