//! Plain slurs in a handle. Words that are also names, places or parts of other words are left to moderators, as
//! refusing somebody's surname is worse than missing an insult.

/// Refused anywhere in a label, also when spelt with digits.
const ANYWHERE: &[&str] = &["nigger", "faggot", "towelhead", "porchmonkey", "junglebunny", "zipperhead"];
/// Words and names that hold one of those.
const INNOCENT: &[&str] = &["snigger", "faggotter"];
/// Refused only as a whole word, or its plural.
const ALONE: &[&str] = &["nigga", "niggaz", "wetback", "raghead", "tranny", "trannie", "shemale", "jigaboo"];

pub fn are_in(handle: &str) -> bool {
    let hides_one = |label: &str| {
        let rest = INNOCENT.iter().fold(letters(label), |rest, word| rest.replace(word, " "));
        ANYWHERE.iter().any(|slur| rest.contains(slur))
    };
    let is_one = |word: &str| {
        let word = letters(word.trim_matches(|c: char| c.is_ascii_digit()));
        ALONE.contains(&word.strip_suffix('s').unwrap_or(&word))
    };
    // The letters of an encoded name stand for others.
    let mut labels = handle.split('.').filter(|label| !label.starts_with("xn--"));
    labels.any(|label| hides_one(label) || label.split('-').any(is_one))
}

/// With the digits that pass for vowels read as those.
fn letters(text: &str) -> String {
    let letter = |c| "0134".find(c).map_or(c, |place| char::from(b"oiea"[place]));
    text.chars().map(letter).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn plain_and_disguised_slurs_are_found() {
        for slur in ANYWHERE.iter().chain(ALONE) {
            let disguised = slur.replacen('i', "1", 1).replacen("ag", "4g", 1);
            for name in [slur.to_string(), format!("{slur}88"), format!("the-{slur}s"), disguised] {
                assert!(are_in(&format!("{name}.example.com")), "{name}");
            }
        }
        assert!(are_in(&format!("xx{}xx.example.com", ANYWHERE[0])));
    }

    #[test]
    fn innocent_names_pass() {
        let names = "scunthorpe penistone niger nigeria nigel sniggers sniggering niggard niggardly niggle niggli \
            fagot fagotto faggotter fagan fagerberg raccoon cocoon tycoon coons spice auspicious pakistan japan kike \
            van-dyke chinkapin gobbledygook retardant transit tyranny trannyson draghead wetbackpack ashemale \
            cockburn dickens hancock assange analyst therapist homogeneous shiitake bigger trigger zipper monkey \
            running-german jenni-garcia anni-gerber toni-g winning-germany xn--nigger-kva";
        for name in names.split_whitespace() {
            assert!(!are_in(&format!("{name}.example.com")), "{name}");
        }
    }

    #[test]
    fn random_names_pass() {
        let mut random = StdRng::seed_from_u64(1);
        for alphabet in ["abcdefghijklmnopqrstuvwxyz", "abcdefghijklmnopqrstuvwxyz0123456789-", "0123456789abcdef"] {
            for _ in 0..30_000 {
                let length = random.random_range(3..=18);
                let mut letter = || char::from(alphabet.as_bytes()[random.random_range(0..alphabet.len())]);
                let name = String::from_iter((0..length).map(|_| letter()));
                assert!(!are_in(&name), "{name}");
            }
        }
    }
}
