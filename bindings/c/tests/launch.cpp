// The launcher of xclmatch_xrt.hpp on a virtual card. Given an argument, it runs on the NPU too.

#include <cassert>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <utility>
#include <xclmatch_xrt.hpp>

namespace {

using numbers = std::vector<int>;
const std::string control = "virtual/0000:d8:00.1/";

std::string contents_of(const std::string &path) {
  std::stringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

size_t count_in_journal(const std::string &words) {
  const std::string journal = contents_of("virtual/journal");
  size_t count = 0;
  for (size_t at = 0; (at = journal.find(words, at)) != std::string::npos; at++)
    count++;
  return count;
}

template <typename Mistake> void fails(const char *words, Mistake mistake) {
  try {
    mistake();
  } catch (const xclmatch::error &error) {
    const std::string message = error.what();
    const auto has = [&](const char *part) { return message.find(part) != std::string::npos; };
    if (has(words) && *error.fix() && !has(" --") && !has("&mut"))
      return;
    std::cerr << message << '\n';
  }
  std::cerr << "expected an error with a fix that says: " << words << '\n';
  std::abort();
}

// Demands an error before anything has run.
template <typename Mistake> void refused(const char *words, Mistake mistake) {
  const size_t runs = count_in_journal(" execute ");
  fails(words, mistake);
  assert(count_in_journal(" execute ") == runs);
}

void vectors_hold_the_result(const xclmatch::launcher &vadd) {
  numbers a{1, 2, 3}, out(3);
  int plain[] = {10, 20, 30};
  vadd.run(a, plain, out, out.size());
  assert(out == (numbers{11, 22, 33}));
  vadd.run(std::as_const(a), numbers{5, 5, 5}, xclmatch::span(a.data() + 1, 2), 2);
  assert(a == (numbers{1, 6, 7}));
  fails("without `const`", [&] { vadd.run(a, a, std::as_const(out), 3); });
  assert(out == (numbers{11, 22, 33}));
}

void each_usual_mistake_is_refused(const xclmatch::xrt_card &card) {
  const auto vadd = card.launcher();
  numbers a{1, 2, 3}, out(3);
  std::vector<float> floats(3);
  auto far = card.launcher("vadd_far").buffer("in1", a);
  refused("`int* in1` of vadd takes a buffer of 32-bit integers, and got a value of type int32",
          [&] { vadd.run(3, a, a, out); });
  refused("got a value of type float64", [&] { vadd.run(a, a, out, 3.0); });
  refused("takes 4 arguments", [&] { vadd.run(a, a, out); });
  refused("and got one in DDR[1]", [&] { vadd.run(far, a, out, 3); });
  refused("got an array of float32", [&] { vadd.run(floats, a, out, 3); });
  refused("got a buffer of int64", [&] { vadd.zeroed<int64_t>("out", 3); });
  refused("-1, which does not fit", [&] { vadd.run(a, a, out, -1); });
  refused("is empty", [&] { vadd.buffer("in1", numbers()); });
  refused("give `start` a buffer", [&] { vadd.start(a, a, out, 3); });
  refused("no kernel `vsub`", [&] { card.launcher("vsub"); });
  refused("none is `mm`", [&] { card.design("mm"); });
}

void numbers_and_structs_are_checked(const xclmatch::xrt_card &card) {
  struct key {
    uint64_t words[8];
  };
  const auto mixed = card.launcher("mixed");
  std::vector<float> x(1);
  mixed.run(x, 2.0, 0.5, 1, key{{7}}, 'a');
  assert(count_in_journal(" 1073741824 ") == 1);
  refused("`pair_t pair`", [&] { mixed.run(x, 2.0f, 0.5, 1, key{}, key{}); });
  auto groups = card.launcher("groups");
  groups.set_work_size({8, 6}, {4, 3});
  groups.run(numbers(1));
  assert(count_in_journal(" work-group ") == 4);
}

void a_buffer_stays_on_the_card_and_its_views_stay_true(const xclmatch::launcher &vadd) {
  auto a = vadd.buffer("in1", numbers{1, 2, 3});
  auto out = vadd.zeroed<int>("out", 3);
  const auto inputs = a.mutable_view();
  const auto sums = out.view();
  for (int first : {100, 200}) {
    inputs[0] = first;
    vadd.run(std::as_const(a), numbers{10, 20, 30}, out, 3);
    assert(sums[0] == first + 10 && sums[2] == 33);
  }
  a.write(numbers{9}, 2);
  std::ofstream(control + "hold") << "";
  const auto run = vadd.start(a, a, out, 3);
  fails("has not ended", [&] { run.wait(std::chrono::milliseconds(10)); });
  fails("still uses this buffer", [&] { out.to_vector(); });
  assert(!run.duration());
  std::filesystem::remove(control + "hold");
  run.wait();
  assert(run.duration() && out.to_vector() == (numbers{400, 4, 18}) && sums[2] == 18);
}

void the_handles_of_xrt_take_the_same_buffers(const xclmatch::xrt_card &card) {
  const auto vadd = card.launcher();
  auto a = vadd.zeroed<int>("in1", 2), out = vadd.zeroed<int>("out", 2);
  a.mutable_view()[1] = 4;
  card.kernel()(xclmatch::bo_of(a), xclmatch::bo_of(a), xclmatch::bo_of(out), 2).wait();
  assert(out.to_vector() == (numbers{0, 8}));
}

void a_launcher_keeps_its_card() {
  xclmatch::request request("vadd");
  const xclmatch::launcher vadd(request.path("launch/kernels.xclbin").load()[0]);
  fails("this process itself", [&] { request.select(); });
  vectors_hold_the_result(vadd);
  refused("load_xrt", [&] { xclmatch::bo_of(vadd.zeroed<int>("out", 1)); });
}

void an_npu_checks_buffers_against_its_instructions() {
  const auto npu =
      xclmatch::load_xrt(xclmatch::request("MLIR_AIE").path("model").design("add8"))[0];
  const auto add = npu.launcher();
  numbers a(8, 1), out(8), small(7);
  add.run(a, a, out);
  assert(out == numbers(8, 2));
  refused("28 bytes", [&] { add.run(a, a, small); });
  refused("got none", [&] { add.run(a, a); });
  refused("without `const`", [&] { add.run(a, a, std::as_const(out)); });
  refused("pass only the data", [&] { add.run(3, a, 8, a, a, out); });

  const auto bytes_of = [](const std::string &path) {
    const std::string text = contents_of(path);
    return std::vector<uint8_t>(text.begin(), text.end());
  };
  for (const std::string path : {"model/add4/insts.bin", "streams/add4.elf"}) {
    npu.launcher("", path).run(out, a, small);
    npu.launcher("", bytes_of(path)).run(small, a, small);
    assert(small == (numbers{4, 4, 4, 4, 0, 0, 0}));
  }
  refused("are for npu4", [&] { npu.launcher("", bytes_of("model/strix/insts.bin")); });
  refused("holds no instructions", [&] { npu.launcher("", std::vector<uint32_t>()); });
  refused("the request's `design`", [] { xclmatch::load_xrt("MLIR_AIE", "model"); });
}

void a_model_has_more_designs_than_its_npu_has_contexts() {
  xclmatch::request request("MLIR_AIE");
  for (int size = 1; size <= 8; size++)
    request.design("add" + std::to_string(size));
  const auto npu = xclmatch::load_xrt(request.path("model")).at(0);
  const xrt::kernel kept = npu.design("add1").kernel();
  const auto ones = npu.design("add1").launcher().buffer("bo0", numbers(8, 1));
  auto counts = npu.design("add1").launcher().zeroed<int>("bo1", 8);
  for (int size = 1; size <= 8; size++)
    npu.design("add" + std::to_string(size)).launcher().run(ones, counts, counts);
  assert(counts.to_vector() == (numbers{8, 7, 6, 5, 4, 3, 2, 1}));
  assert(count_in_journal(" created") - count_in_journal(" end-context") == 6);
  assert(count_in_journal(" refused") == 0);
  refused("has 8 designs", [&] { npu.launcher(); });
  refused("has 8 designs", [&] { npu.kernel(); });
}

} // namespace

int main(int argc, char **) {
  {
    const auto card = xclmatch::load_xrt("vadd", "launch/kernels.xclbin")[0];
    vectors_hold_the_result(card.launcher());
    each_usual_mistake_is_refused(card);
    numbers_and_structs_are_checked(card);
    a_buffer_stays_on_the_card_and_its_views_stay_true(card.launcher());
    the_handles_of_xrt_take_the_same_buffers(card);
  }
  a_launcher_keeps_its_card();
  if (argc > 1) {
    an_npu_checks_buffers_against_its_instructions();
    a_model_has_more_designs_than_its_npu_has_contexts();
  }
}
