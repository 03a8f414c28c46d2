/* Some other library that lies in a plugin folder. None of its code may run. */
#include <stdlib.h>

__attribute__((constructor)) static void on_load(void) { abort(); }
