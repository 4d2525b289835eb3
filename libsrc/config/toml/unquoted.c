#include "config/toml/unquoted.h"

/* Digits with single underscores between them. The value stops growing at UINT64_MAX. */
static bool take_digits(sp_toml_cursor *cursor, unsigned base, uint64_t *value) {
    *value = 0;
    for (bool needs_digit = true;; needs_digit = sp_toml_take(cursor, "_")) {
        unsigned digit = (unsigned)sp_toml_digit_value(sp_toml_peek(cursor));
        if (digit >= base)
            return !needs_digit;
        *value = *value > (UINT64_MAX - digit) / base ? UINT64_MAX : *value * base + digit;
        cursor->at++;
    }
}

/* True for a minus. */
static bool take_sign(sp_toml_cursor *cursor) {
    return !sp_toml_take(cursor, "+") && sp_toml_take(cursor, "-");
}

static bool take_either(sp_toml_cursor *cursor, const char *one, const char *other) {
    return sp_toml_take(cursor, one) || sp_toml_take(cursor, other);
}

static int64_t nearest_integer(uint64_t magnitude, bool is_negative) {
    if (magnitude > INT64_MAX)
        return is_negative ? INT64_MIN : INT64_MAX;
    return is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
}

static unsigned take_base(sp_toml_cursor *cursor) {
    if (sp_toml_take(cursor, "0x"))
        return 16;
    if (sp_toml_take(cursor, "0o"))
        return 8;
    return sp_toml_take(cursor, "0b") ? 2 : 10;
}

static bool take_number(sp_toml_cursor *cursor, sp_toml_node *node) {
    unsigned base = take_base(cursor);
    bool is_negative = base == 10 && take_sign(cursor);
    node->kind = SP_TOML_FLOAT;
    if (base == 10 && take_either(cursor, "inf", "nan"))
        return true;

    /* A decimal number has no leading zero, so whatever follows a first zero is not its digits. */
    uint64_t magnitude = 0, unused;
    if (!(base == 10 && sp_toml_take(cursor, "0")) && !take_digits(cursor, base, &magnitude))
        return false;
    bool has_fraction = base == 10 && sp_toml_take(cursor, ".");
    if (has_fraction && !take_digits(cursor, 10, &unused))
        return false;
    if (base == 10 && take_either(cursor, "e", "E")) {
        take_sign(cursor);
        return take_digits(cursor, 10, &unused);
    }
    if (!has_fraction) {
        node->kind = SP_TOML_INTEGER;
        node->integer = nearest_integer(magnitude, is_negative);
    }
    return true;
}

/* Exactly `width` digits and then `separator`. Returns their value, or -1. */
static int take_field(sp_toml_cursor *cursor, int width, const char *separator) {
    int value = 0;
    for (; width > 0; width--) {
        if (!sp_toml_is_digit(sp_toml_peek(cursor)))
            return -1;
        value = value * 10 + (*cursor->at++ - '0');
    }
    return sp_toml_take(cursor, separator) ? value : -1;
}

static bool is_within(int value, int least, int most) {
    return value >= least && value <= most;
}

static bool take_date(sp_toml_cursor *cursor) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int year = take_field(cursor, 4, "-");
    int month = take_field(cursor, 2, "-");
    if (year < 0 || !is_within(month, 1, 12))
        return false;
    bool is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return is_within(take_field(cursor, 2, ""), 1, days[month - 1] + (month == 2 && is_leap_year));
}

static bool take_hours_and_minutes(sp_toml_cursor *cursor) {
    return is_within(take_field(cursor, 2, ":"), 0, 23) && is_within(take_field(cursor, 2, ""), 0, 59);
}

static bool take_time(sp_toml_cursor *cursor) {
    /* Second 60 is a leap second. */
    if (!take_hours_and_minutes(cursor) || !sp_toml_take(cursor, ":") ||
        !is_within(take_field(cursor, 2, ""), 0, 60))
        return false;
    if (!sp_toml_take(cursor, "."))
        return true;
    const char *fraction = cursor->at;
    while (sp_toml_is_digit(sp_toml_peek(cursor)))
        cursor->at++;
    return cursor->at != fraction;
}

static bool take_date_and_time(sp_toml_cursor *cursor) {
    if (!take_date(cursor))
        return false;
    if (!take_either(cursor, "T", "t") && !sp_toml_take(cursor, " "))
        return true;
    if (!take_time(cursor))
        return false;
    return take_either(cursor, "Z", "z") || !take_either(cursor, "+", "-") || take_hours_and_minutes(cursor);
}

static void skip_word(sp_toml_cursor *cursor) {
    for (int c; c = sp_toml_peek(cursor), sp_toml_is_bare(c) || c == '+' || c == '.' || c == ':';)
        cursor->at++;
}

static bool starts_with_field(sp_toml_cursor cursor, int width, const char *separator) {
    return take_field(&cursor, width, separator) >= 0;
}

/* Whether the whole of `word` is one value. */
static bool classify(sp_toml_cursor word, sp_toml_node *node) {
    bool is_valid = true;
    node->kind = SP_TOML_DATE_OR_TIME;
    if (starts_with_field(word, 4, "-"))
        is_valid = take_date_and_time(&word);
    else if (starts_with_field(word, 2, ":"))
        is_valid = take_time(&word);
    else if (take_either(&word, "true", "false"))
        node->kind = SP_TOML_BOOLEAN;
    else
        is_valid = take_number(&word, node);
    return is_valid && word.at == word.end;
}

streampol_status sp_toml_read_unquoted(sp_toml_cursor *cursor, sp_toml_node *node) {
    sp_toml_cursor word = *cursor;
    skip_word(cursor);
    if (cursor->at == word.at)
        return SP_TOML_EXPECTED(cursor, "a value");
    /* One space may join a date to its time. */
    sp_toml_cursor ahead = *cursor;
    if (starts_with_field(word, 4, "-") && sp_toml_take(&ahead, " ") && starts_with_field(ahead, 2, ":")) {
        *cursor = ahead;
        skip_word(cursor);
    }
    word.end = cursor->at;
    node->text = sp_text_between(word.at, word.end);
    if (!classify(word, node))
        return SP_TOML_FAIL(cursor,
                            "`%s` is not a number, a date, true or false; if it is text, put it in quotes",
                            sp_show(node->text).text);
    return STREAMPOL_OK;
}
