// The C API's edges, on the mixed virtual cards: NULLs, errors, selection, units and reloading.

#include <assert.h>
#include <string.h>
#include <xclmatch.h>

static void expect(xclmatch_status got, xclmatch_status wanted, const char *words) {
  assert(got == wanted);
  assert(strstr(xclmatch_last_error(), words));
}

static void ok(xclmatch_status got) { expect(got, XCLMATCH_STATUS_OK, ""); }

static void errors(void) {
  xclmatch_cards *cards = NULL;
  expect(xclmatch_load(NULL, &cards), XCLMATCH_STATUS_USAGE, "`request` is NULL");
  expect(xclmatch_load_kernel("vadd", "bins", NULL), XCLMATCH_STATUS_USAGE, "`cards` is NULL");
  expect(xclmatch_load_kernel("vadd", "absent", &cards), XCLMATCH_STATUS_INPUT, "absent");
  expect(xclmatch_load_kernel("vad", "bins", &cards), XCLMATCH_STATUS_NO_FIT, "did you mean vadd");
  assert(xclmatch_last_error_kind() == XCLMATCH_KIND_NO_FIT && !*xclmatch_last_error_fix());
  assert(!cards && !xclmatch_cards_count(NULL) && !xclmatch_cards_get(NULL, 0));
  assert(!xclmatch_card_path(NULL) && !xclmatch_card_context(NULL));
  xclmatch_cards_free(NULL);
  xclmatch_request_free(xclmatch_request_new(NULL));
}

static void selection_leases_until_freed(void) {
  xclmatch_cards *first = NULL, *second = NULL;
  xclmatch_request *request = xclmatch_request_new("vmul");
  ok(xclmatch_request_add_kernel(request, "vadd"));
  ok(xclmatch_request_add_path(request, "bins"));
  ok(xclmatch_request_set_flags(request, XCLMATCH_ONE_DEVICE));
  expect(xclmatch_request_set_flags(request, 64), XCLMATCH_STATUS_USAGE, "flag");
  expect(xclmatch_request_set_wait(request, -1), XCLMATCH_STATUS_USAGE, "wait");
  ok(xclmatch_select(request, &first));
  const xclmatch_card *card = xclmatch_cards_get(first, 0);
  assert(xclmatch_cards_count(first) == 1 && !xclmatch_card_program(card));
  assert(!strcmp(xclmatch_card_address(card), "0000:d8:00.1"));
  assert(!strcmp(xclmatch_card_path(card), "bins/kernels.bin"));
  expect(xclmatch_select(request, &second), XCLMATCH_STATUS_BUSY, "lease");
  assert(xclmatch_last_error_kind() == XCLMATCH_KIND_BUSY);
  assert(strstr(xclmatch_last_error_fix(), "try again"));
  xclmatch_cards_free(first);
  ok(xclmatch_select(request, &second));
  xclmatch_cards_free(second);
  xclmatch_request_free(request);
}

static void flags_keep_a_count(void) {
  xclmatch_cards *cards = NULL;
  xclmatch_request *request = xclmatch_request_new("vadd");
  ok(xclmatch_request_add_path(request, "bins"));
  ok(xclmatch_request_set_count(request, 2));
  ok(xclmatch_request_set_flags(request, XCLMATCH_NEWEST));
  ok(xclmatch_select(request, &cards));
  assert(xclmatch_cards_count(cards) == 2);
  xclmatch_cards_free(cards);
  xclmatch_request_free(request);
}

static void units_outlive_their_list(void) {
  xclmatch_cards *cards = NULL, *units = NULL;
  ok(xclmatch_load_kernel("vadd", "bins", &cards));
  assert(xclmatch_cards_count(cards) == 4 && !xclmatch_cards_failure(cards, 0));
  const xclmatch_card *card = xclmatch_cards_get(cards, 0);
  assert(xclmatch_card_kernel(card, "vadd") && !xclmatch_card_kernel(card, "vmul"));
  ok(xclmatch_card_units(card, &units));
  xclmatch_cards_free(cards);
  assert(xclmatch_cards_count(units) == 2);
  const xclmatch_card *unit = xclmatch_cards_get(units, 1);
  assert(!strcmp(xclmatch_card_unit_name(unit), "vadd_2") && xclmatch_card_kernel(unit, NULL));
  xclmatch_cards_free(units);
}

static void kernels_that_xrt_does_not_start_load(void) {
  xclmatch_cards *cards = NULL;
  ok(xclmatch_load_kernel("filter", "unstarted", &cards));
  const xclmatch_card *card = xclmatch_cards_get(cards, 0);
  assert(xclmatch_card_program(card) && !xclmatch_card_kernel(card, NULL));
  xclmatch_cards_free(cards);
}

static void a_call_has_warnings(void) {
  xclmatch_cards *held = NULL, *cards = NULL;
  xclmatch_request *request = xclmatch_request_new("vmul");
  ok(xclmatch_request_add_path(request, "bins"));
  ok(xclmatch_select(request, &held));
  assert(!xclmatch_cards_warning(held, 0));
  ok(xclmatch_load_kernel("vadd", "bins", &cards));
  assert(strstr(xclmatch_cards_warning(cards, 0), "0000:d8:00.1 was left out"));
  assert(!xclmatch_cards_warning(cards, 1));
  xclmatch_cards_free(cards);
  xclmatch_cards_free(held);
  xclmatch_request_free(request);
}

static void a_table_of_another_release_is_refused(void) {
  const uint32_t version = 77;
  xclmatch_cards *cards = NULL;
  xclmatch_request *request = xclmatch_request_new("vmul");
  expect(xclmatch_load_xrt(request, &version, &cards), XCLMATCH_STATUS_SETUP, "another release");
  xclmatch_request_free(request);
}

static void a_launcher_refuses_numbers_that_are_no_enum(void) {
  xclmatch_cards *cards = NULL;
  xclmatch_launcher *launcher = NULL;
  xclmatch_buffer *buffer = NULL;
  xclmatch_view *view = NULL;
  const xclmatch_element integer = {XCLMATCH_NUMBER_SIGNED, 4}, unknown = {9, 4};
  const xclmatch_argument odd = {9, 0, integer, NULL, 0};
  const xclmatch_argument absent = {XCLMATCH_FORM_ARRAY, 0, integer, NULL, 3};
  const xclmatch_status usage = XCLMATCH_STATUS_USAGE;
  ok(xclmatch_load_kernel("vadd", "bins", &cards));
  ok(xclmatch_launcher_new(xclmatch_cards_get(cards, 0), NULL, NULL, NULL, 0, &launcher));
  expect(xclmatch_launcher_buffer(launcher, "in1", unknown, NULL, 1, &buffer), usage, "_number");
  ok(xclmatch_launcher_buffer(launcher, "in1", integer, NULL, 1, &buffer));
  expect(xclmatch_buffer_view(buffer, 9, &view), usage, "xclmatch_purpose");
  expect(xclmatch_buffer_read(buffer, 0, NULL, 1), usage, "is NULL");
  expect(xclmatch_launcher_run(launcher, &odd, 1), usage, "xclmatch_form");
  expect(xclmatch_launcher_run(launcher, &absent, 1), usage, "is NULL");
  xclmatch_cards_free(cards);
  xclmatch_launcher_free(launcher);
  xclmatch_buffer_free(buffer);
}

// With the argument `unstarted`, it runs the one test that leaves no `vadd` on a card.
int main(int argc, char **argv) {
  if (argc == 2 && !strcmp(argv[1], "unstarted")) {
    kernels_that_xrt_does_not_start_load();
    return 0;
  }
  errors();
  a_table_of_another_release_is_refused();
  selection_leases_until_freed();
  flags_keep_a_count();
  a_call_has_warnings();
  a_launcher_refuses_numbers_that_are_no_enum();
  units_outlive_their_list();
  return 0;
}
