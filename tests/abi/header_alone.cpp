#include "header_alone.c" // NOLINT(bugprone-suspicious-include)
