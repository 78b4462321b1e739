/* Ends any process that loads it. */
#include <stdlib.h>

__attribute__((constructor)) static void initialize(void) { abort(); }
