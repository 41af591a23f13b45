//! Scopes, apps, browsers, rules and amounts in plain words.

use jiff::Timestamp;
use protocol::scope::{AccountAttribute, RepoAction, Scope, is_chat};
use url::Url;

use crate::{base::config::Config, store::account::password::AppPasswords};

pub fn password_changed(apps: AppPasswords) -> String {
    let revoked = if apps == AppPasswords::Revoke { " Your app passwords are revoked." } else { "" };
    format!("Your password is changed, and every session has ended.{revoked} Sign in with the new one.")
}

/// What an app is called. Only its host is verified, so that is its name unless the operator vouches for another.
pub struct AppName {
    pub name: String,
    pub host: String,
    pub is_local: bool,
}

impl AppName {
    pub fn of(client_id: &str) -> Self {
        let url = Url::parse(client_id).ok();
        let host = url.as_ref().map(Url::authority).unwrap_or_default().to_owned();
        let is_local = host == "localhost";
        Self { name: if is_local { "an app on your device".into() } else { host.clone() }, host, is_local }
    }
}

pub struct Words {
    pub title: String,
    pub detail: String,
    /// It could cost the user the account or its data.
    pub risky: bool,
}

impl Words {
    pub fn new(title: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { title: title.into(), detail: detail.into(), risky: false }
    }

    fn risky(title: &str, detail: &str) -> Self {
        Self { risky: true, ..Self::new(title, detail) }
    }

    pub fn of(scope: &Scope) -> Self {
        use AccountAttribute::{Email, Repo, Status};
        match scope {
            Scope::Atproto => Self::new("Know who you are", "Your handle and your public identity."),
            Scope::Generic => Self::new(
                "Post and act as you",
                "Create, change and delete any of your public data, upload files, and use other services in your name.",
            ),
            Scope::Chat => Self::new("Read and send your direct messages", "Your private conversations on Bluesky."),
            Scope::Email | Scope::Account { attribute: Email, manage: false } => {
                Self::new("See your email address", "And whether it is confirmed.")
            }
            Scope::Account { attribute: Email, manage: true } => {
                Self::new("See and manage your email address", "It can have codes sent to it, and confirm it.")
            }
            Scope::Account { attribute: Repo, manage: true } => {
                Self::risky("Replace all of your public data", "It can import a whole repository over yours.")
            }
            Scope::Account { attribute: Status, manage: true } => {
                Self::risky("Deactivate your account", "Nobody will see your data until you activate it again.")
            }
            Scope::Account { attribute: Repo | Status, manage: false } => {
                Self::new("See the state of your account", "Whether it is active, and how much it holds.")
            }
            Scope::Handle => Self::new("Change your handle", "The name by which others find you."),
            Scope::Identity => Self::risky(
                "Take control of your identity",
                "It can change your handle and keys, and move your account to another host.",
            ),
            Scope::Repo { collections, actions } => repo(collections, actions),
            Scope::Rpc { methods, audience } => rpc(methods, audience),
            Scope::Blob { accept } => blob(accept),
            Scope::Include { set, .. } => Self::new("Use a set of permissions", set.as_str()),
        }
    }
}

fn repo(collections: &[String], actions: &[RepoAction]) -> Words {
    let verb = |action: &RepoAction| if *action == RepoAction::Update { "change" } else { action.as_str() };
    let mut verbs = list(&actions.iter().map(verb).collect::<Vec<_>>());
    verbs[..1].make_ascii_uppercase();
    if collections == ["*"] {
        return Words::new(format!("{verbs} any of your public data"), "Records of every kind, from every app.");
    }
    let nouns: Option<Vec<_>> = collections.iter().map(|collection| noun(collection)).collect();
    let what = nouns.map_or("public records of certain kinds".into(), |nouns| format!("your {}", list(&nouns)));
    Words::new(format!("{verbs} {what}"), collections.join(", "))
}

pub fn noun(collection: &str) -> Option<&'static str> {
    Some(match collection.strip_prefix("app.bsky.")? {
        "actor.profile" => "profile",
        "feed.post" => "posts",
        "feed.like" => "likes",
        "feed.repost" => "reposts",
        "graph.follow" => "follows",
        "graph.block" => "blocks",
        "graph.list" => "lists",
        _ => return None,
    })
}

fn rpc(methods: &[String], audience: &str) -> Words {
    let did = audience.split('#').next().unwrap_or_default();
    let service = if audience == "*" { "any service" } else { did.strip_prefix("did:web:").unwrap_or(did) };
    let title = match methods.iter().any(|method| is_chat(method)) {
        true => format!("Use your direct messages at {service}"),
        false => format!("Use {service} in your name"),
    };
    Words::new(title, if methods == ["*"] { "Every request that it offers.".into() } else { methods.join(", ") })
}

fn blob(accept: &[String]) -> Words {
    let mut kinds: Vec<_> = accept
        .iter()
        .map(|glob| match glob.split('/').next() {
            Some("image") => "images",
            Some("video") => "videos",
            Some("audio") => "audio",
            _ => "files",
        })
        .collect();
    kinds.sort_unstable();
    kinds.dedup();
    Words::new(
        format!("Upload {}", list(&kinds)),
        if accept == ["*/*"] { "Of any type.".into() } else { accept.join(", ") },
    )
}

pub fn list(items: &[&str]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// Enough of a `User-Agent` for someone to recognise their own device. The first match counts.
pub fn browser(user_agent: &str) -> String {
    let first = |names: &[(&str, &'static str)]| {
        names.iter().find(|(mark, _)| user_agent.contains(mark)).map(|&(_, name)| name)
    };
    let browser = first(&[
        ("Edg", "Edge"),
        ("Firefox/", "Firefox"),
        ("Chrome/", "Chrome"),
        ("CriOS/", "Chrome"),
        ("Safari/", "Safari"),
    ]);
    let system = first(&[
        ("Android", "Android"),
        ("iPhone", "iPhone"),
        ("iPad", "iPad"),
        ("Windows", "Windows"),
        ("Mac OS", "macOS"),
        ("Linux", "Linux"),
    ]);
    format!("{}{}", browser.unwrap_or("A browser"), system.map(|system| format!(" on {system}")).unwrap_or_default())
}

pub fn password_rule(config: &Config) -> String {
    match config.accounts.password_min_length {
        ..=1 => "Use a long one that you use nowhere else.".into(),
        least => format!("At least {least} characters. Use one that you use nowhere else."),
    }
}

/// What a rate limit's refusal says there were too many of, without the parts that are for programs and operators.
pub fn limit(message: &str) -> String {
    let cause = message.trim_start_matches("Rate Limit Exceeded: ").split(['(', '.']).next().unwrap_or_default();
    let mut letters = cause.trim().chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// Rounded up.
pub fn wait(seconds: u64) -> String {
    let (count, unit) = match seconds {
        ..60 => (seconds, "second"),
        60..7200 => (seconds.div_ceil(60), "minute"),
        _ => (seconds.div_ceil(3600), "hour"),
    };
    amount(count.cast_signed(), unit)
}

pub fn date(time: Timestamp) -> String {
    time.strftime("%-d %b %Y").to_string()
}

pub fn moment(time: Timestamp) -> String {
    time.strftime("%-d %b %Y, %H:%M").to_string()
}

/// The same for a time in the protocol's form.
pub fn moment_of(datetime: &str) -> String {
    datetime.parse().map(moment).unwrap_or_default()
}

/// With a comma between thousands.
pub fn count(count: i64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

pub fn amount(number: i64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn bytes(count: u64) -> String {
    let power = (count.max(1).ilog2() / 10).min(4);
    let amount = format!("{:.1}", count as f64 / 1024_f64.powi(power as i32));
    format!("{} {}", amount.trim_end_matches(".0"), ["bytes", "KiB", "MiB", "GiB", "TiB"][power as usize])
}
