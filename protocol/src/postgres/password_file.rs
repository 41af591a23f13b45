//! libpq's password file, whose lines are `host:port:database:user:password`.

/// That of the first line that fits the `wanted` host, port, database and user.
pub fn password(text: &str, wanted: [&str; 4]) -> Option<String> {
    let entries: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).map(fields).collect();
    let fits = |entry: &&Vec<String>| wanted.iter().zip(*entry).all(|(value, field)| field == "*" || field == value);
    entries.iter().filter(fits).find_map(|entry| entry.get(wanted.len())).cloned()
}

/// A backslash keeps the next character from ending a field.
fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
