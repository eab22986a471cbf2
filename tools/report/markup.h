/* Puts text from outside into a page, as text. */
#pragma once

#include <stdio.h>

/* Safe between tags and within a quoted attribute. Takes NULL, and cuts a text of many pages short. */
void lh_markup_text(FILE *out, const char *text);

/* <TAG class="CLASS">text</TAG>, or nothing if there is no text. `class` may be NULL. */
void lh_markup_element(FILE *out, const char *tag, const char *class, const char *text);
