/* The id of every finding. docs/findings.md describes each, and a test holds the two together. */
#pragma once

/* Ends with NULL. */
extern const char *const lh_finding_ids[];
