#pragma once

// Marks what libzt exports. Everything else in it is hidden.
#define ZT_API __attribute__((visibility("default")))
