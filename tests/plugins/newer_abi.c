/* A plugin from a later Millrace. It must be refused without being loaded. */
#include <millrace/plugin.h>
#include <stdlib.h>

#undef MR_ABI
#define MR_ABI 1000

MR_LIST(listing, "future", MR_CPU);

__attribute__((constructor)) static void on_load(void) { abort(); }
