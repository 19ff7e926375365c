//! Card numbers, IBANs and US social security numbers.

/// No such number is shorter.
const WINDOW: usize = 11;
const BLOCK: usize = 64;
const MAX_CARD_DIGITS: usize = 19;

/// The countries whose IBANs have each length.
const IBAN_LENGTHS: [(usize, &str); 18] = [
    (15, "NO"),
    (16, "BE"),
    (18, "DK FI FK FO GL NL SD"),
    (19, "MK SI"),
    (20, "AT BA EE KZ LT LU MN XK"),
    (21, "CH HR LI LV"),
    (22, "BG BH CR DE GB GE IE ME RS VA"),
    (23, "AE GI IL IQ OM SO TL"),
    (24, "AD CZ ES MD PK RO SA SE SK TN VG"),
    (25, "LY PT ST"),
    (26, "IS TR"),
    (27, "BI DJ FR GR IT MC MR SM"),
    (28, "AL AZ BY CY DO GT HN HU LB NI PL SV"),
    (29, "BR EG PS QA UA"),
    (30, "JO KW MU YE"),
    (31, "MT SC"),
    (32, "LC"),
    (33, "RU"),
];

/// The first place where a card number or a social security number could start.
pub fn find_number(text: &[u8]) -> Option<usize> {
    let is_inside = |byte: u8| byte.is_ascii_digit() | is_separator(byte);
    find_window(text, |window| {
        window[0].is_ascii_digit()
            & window[2].is_ascii_digit()
            & window[5].is_ascii_digit()
            & is_inside(window[3])
            & is_inside(window[6])
            & is_inside(window[8])
            & is_inside(window[10])
    })
}

/// The first place where an IBAN could start.
pub fn find_iban(text: &[u8]) -> Option<usize> {
    let is_letter = |byte: u8| (byte | 0x20).is_ascii_lowercase();
    find_window(text, |window| {
        is_letter(window[0]) & is_letter(window[1]) & window[2].is_ascii_digit() & window[3].is_ascii_digit()
    })
}

/// `fits` has no branches, so the compiler tests a whole block with vector instructions.
#[inline]
fn find_window(text: &[u8], fits: impl Fn(&[u8]) -> bool) -> Option<usize> {
    let mut start = 0;
    while let Some(block) = text[start..].first_chunk::<{ BLOCK + WINDOW }>() {
        let mut hits = 0;
        for at in 0..BLOCK {
            hits |= u8::from(fits(&block[at..at + WINDOW]));
        }
        if hits != 0 {
            break;
        }
        start += BLOCK;
    }
    Some(start + text[start..].windows(WINDOW).position(fits)?)
}

/// In a URL's query, `+` is a space.
fn is_separator(byte: u8) -> bool {
    (byte == b' ') | (byte == b'-') | (byte == b'+')
}

/// Where the longest card number ends that begins at `start`.
pub fn card_end(text: &[u8], start: usize) -> Option<usize> {
    // Neither the middle of a number nor its fraction is one.
    if matches!(text[..start], [.., b'0'..=b'9'] | [.., b'0'..=b'9', b'.']) {
        return None;
    }
    let mut digits = [0; MAX_CARD_DIGITS];
    let (mut count, mut group, mut end) = (0, 0, None);
    for (at, &byte) in text.iter().enumerate().skip(start) {
        if byte.is_ascii_digit() && count < MAX_CARD_DIGITS {
            digits[count] = byte - b'0';
            (count, group) = (count + 1, group + 1);
            if !text.get(at + 1).is_some_and(u8::is_ascii_digit) && is_card(&digits[..count]) {
                end = Some(at + 1);
            }
        } else if is_separator(byte) && group >= 4 {
            group = 0;
        } else {
            break;
        }
    }
    end
}

fn is_card(digits: &[u8]) -> bool {
    let lengths = match digits {
        [4, ..] if digits.len() == 13 => 13..=13,
        [3, 4 | 7, ..] => 15..=15,
        [3, 0 | 6 | 8 | 9, ..] => 14..=19,
        [2, 2..=7, ..] | [5, 1..=5, ..] => 16..=16,
        [3, 5, ..] | [4..=6, ..] | [8, 1 | 2, ..] => 16..=19,
        _ => return false,
    };
    let luhn = |(place, digit): (usize, &u8)| if place % 2 == 0 { *digit } else { digit * 2 % 10 + digit / 5 };
    lengths.contains(&digits.len()) && digits.iter().rev().enumerate().map(luhn).sum::<u8>() % 10 == 0
}

/// Numbers that begin with 9 are taxpayer numbers, and count too.
pub fn us_ssn_end(text: &[u8], start: usize) -> Option<usize> {
    let end = start + WINDOW;
    let number = text.get(start..end)?;
    let groups = [&number[..3], &number[4..6], &number[7..]];
    let is_issued = |group: &&[u8]| group.iter().all(u8::is_ascii_digit) && group.iter().any(|digit| *digit != b'0');
    let is_number = is_separator(number[3]) && number[3] == number[6] && groups.iter().all(is_issued);
    (is_number && groups[0] != b"666" && stands_apart(text, start, end, u8::is_ascii_digit)).then_some(end)
}

pub fn iban_end(text: &[u8], start: usize) -> Option<usize> {
    if text[..start].last().is_some_and(u8::is_ascii_alphanumeric) {
        return None;
    }
    let head = text.get(start..start + 4)?;
    let is_country = |country: &[u8]| country[..2].eq_ignore_ascii_case(&head[..2]);
    let (length, _) = IBAN_LENGTHS.iter().find(|(_, countries)| countries.as_bytes().chunks(3).any(is_country))?;
    let append = |remainder: u32, byte: u8| {
        let value = char::from(byte).to_digit(36)?;
        Some((remainder * if value < 10 { 10 } else { 100 } + value) % 97)
    };
    let (mut end, mut remainder) = (start + head.len(), 0);
    for _ in head.len()..*length {
        end += usize::from(is_separator(*text.get(end)?));
        remainder = append(remainder, *text.get(end)?)?;
        end += 1;
    }
    let remainder = head.iter().copied().try_fold(remainder, append)?;
    (remainder == 1 && stands_apart(text, start, end, u8::is_ascii_alphanumeric)).then_some(end)
}

fn stands_apart(text: &[u8], start: usize, end: usize, would_join: fn(&u8) -> bool) -> bool {
    !text[..start].last().is_some_and(would_join) && !text.get(end).is_some_and(would_join)
}
