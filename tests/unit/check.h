/* cmocka, with the headers that it needs first, and the assertions that it lacks. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* `tolerance` is a fraction of `expected`. What is unknown is near nothing and between nothing. */
#define assert_near(actual, expected, tolerance)                                                                       \
    check_between((double)(actual), (double)(expected) * (1 - (tolerance)), (double)(expected) * (1 + (tolerance)),    \
                  #actual, __FILE__, __LINE__)
#define assert_between(actual, low, high)                                                                              \
    check_between((double)(actual), (double)(low), (double)(high), #actual, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

void check_between(double actual, double low, double high, const char *what, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);
