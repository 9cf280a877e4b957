// Loads `vadd` on every card that can run it, and lists the cards.

#include <stdio.h>
#include <xclmatch.h>

int main(void) {
  xclmatch_cards *cards;
  if (xclmatch_load_kernel("vadd", "bins", &cards) != XCLMATCH_STATUS_OK) {
    fprintf(stderr, "%s\n", xclmatch_last_error());
    return 1;
  }
  for (size_t i = 0; i < xclmatch_cards_count(cards); i++) {
    const xclmatch_card *card = xclmatch_cards_get(cards, i);
    printf("%s: %s\n", xclmatch_card_address(card), xclmatch_card_path(card));
  }
  xclmatch_cards_free(cards);
  return 0;
}
