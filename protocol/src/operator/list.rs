//! A list of accounts, with one on each line.

/// Each line's first column, as a person or a spreadsheet writes it. Blank lines and those after `#` are left out.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    let first_columns = text.split(['\n', '\r']).filter_map(|line| line.split([',', ';', '\t']).next());
    let names = first_columns.map(|name| name.trim().trim_matches(['"', '\'']).trim());
    names.filter(|name| !name.is_empty() && !name.starts_with('#'))
}
