//! libpq's password file, whose lines are `host:port:database:user:password`.

/// That of the first line that fits the `wanted` host, port, database and user.
pub fn password(text: &str, wanted: [&str; 4]) -> Option<String> {
    text.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let rest = wanted.iter().try_fold(line, |rest, value| {
            let (field, after) = first_field(rest);
            // An escaped star is no wildcard.
            after.filter(|_| rest.starts_with("*:") || field == *value)
        });
        Some(first_field(rest?).0)
    })
}

/// Also gives what follows its colon. A backslash keeps the next character from ending it.
fn first_field(text: &str) -> (String, Option<&str>) {
    let mut field = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => return (field, Some(characters.as_str())),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    (field, None)
}
