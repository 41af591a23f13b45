//! A browser without scripts: it keeps cookies, follows the server's redirects, and submits the forms that it is shown.
//! It is clumsy: it sends every form twice, and reloads the result.

use std::collections::BTreeMap;

use url::Url;

use crate::harness::*;

pub struct Surfer {
    pub server: Client,
    pub cookies: BTreeMap<String, String>,
    /// Of the last request.
    pub path: String,
    pub page: Response,
}

impl Surfer {
    pub fn new(server: &Client) -> Self {
        Self { server: server.clone(), cookies: BTreeMap::new(), path: "/".into(), page: server.get("/").send() }
    }

    /// At `/account`.
    #[track_caller]
    pub fn signed_in(server: &Client, account: &Account) -> Self {
        let mut surfer = Self::new(server);
        surfer.open("/account").sign_in(account).is_at("/account");
        surfer
    }

    pub fn open(&mut self, path: &str) -> &mut Self {
        self.send(self.server.get(path), path)
    }

    pub fn with_cookies(&self, request: Request) -> Request {
        let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        request.header("cookie", cookies.join("; ")).header("accept", "text/html")
    }

    pub fn send(&mut self, request: Request, path: &str) -> &mut Self {
        self.follow(self.with_cookies(request).send(), path)
    }

    fn follow(&mut self, response: Response, path: &str) -> &mut Self {
        (self.page, self.path) = (response, path.into());
        for line in self.page.headers.get_all("set-cookie") {
            let cookie = cookie::Cookie::parse(line.to_str().unwrap()).unwrap();
            self.cookies.insert(cookie.name().into(), cookie.value().into());
        }
        match self.page.header("location").filter(|location| location.starts_with('/')).map(str::to_owned) {
            Some(location) => self.open(&location),
            None => self,
        }
    }

    /// The full action of the first form that posts to `path`, and the values that it comes with.
    #[track_caller]
    pub fn form(&self, path: &str) -> (String, Vec<(String, String)>) {
        let html = self.page.text();
        let mut forms = html.split("<form").skip(1).map(|form| form.split("</form>").next().unwrap());
        let form =
            forms.find(|form| attribute(form, "action").is_some_and(|action| action.split('?').next() == Some(path)));
        let Some(form) = form else { panic!("no form for {path}: {html}") };
        let controls = form.split('<').filter(|tag| tag.starts_with("input") || tag.starts_with("button"));
        let sent = controls.filter(|tag| !tag.contains(" disabled"));
        let values = sent.filter_map(|tag| attribute(tag, "name").zip(attribute(tag, "value")));
        (attribute(form, "action").unwrap(), values.collect())
    }

    /// `typed` replaces the form's own values of the same names.
    #[track_caller]
    pub fn submit(&mut self, path: &str, typed: &[(&str, &str)]) -> &mut Self {
        let (action, values) = self.form(path);
        let kept = values.iter().filter(|(name, _)| typed.iter().all(|(typed, _)| typed != name));
        let fields: Vec<_> =
            kept.map(|(name, value)| (name.as_str(), value.as_str())).chain(typed.iter().copied()).collect();
        let request = self.server.post(&action).form(&fields);
        let [first, second] = [(); 2].map(|()| self.with_cookies(request.clone()).send().expect(303));
        for name in ["location", "set-cookie"] {
            assert_eq!(first.header(name), second.header(name), "the {name} of {path}");
        }
        self.follow(second, &action);
        if self.page.status == 303 { self } else { self.open(&self.path.clone()) }
    }

    /// Says yes to the page's question.
    #[track_caller]
    pub fn confirm(&mut self) -> &mut Self {
        let action = attribute(&self.sees("Please confirm").page.text(), "action").unwrap();
        self.submit(action.split('?').next().unwrap(), &[])
    }

    #[track_caller]
    pub fn sign_in(&mut self, account: &Account) -> &mut Self {
        self.submit("/account/login", &[("username", &account.handle), ("password", PASSWORD)])
    }

    #[track_caller]
    pub fn consent(&mut self) -> &mut Self {
        self.submit("/oauth/consent", &[])
    }

    #[track_caller]
    pub fn is_at(&mut self, path: &str) -> &mut Self {
        assert_eq!(self.path.split('?').next(), Some(path), "{}", self.page.text());
        self
    }

    #[track_caller]
    pub fn sees(&mut self, words: &str) -> &mut Self {
        assert!(self.page.text().contains(words), "{} lacks {words:?}: {}", self.path, self.page.text());
        self
    }

    #[track_caller]
    pub fn does_not_see(&mut self, words: &str) -> &mut Self {
        assert!(!self.page.text().contains(words), "{} has {words:?}: {}", self.path, self.page.text());
        self
    }

    #[track_caller]
    pub fn is_refused_at(&mut self, field: &str) -> &mut Self {
        self.sees(&format!(r#"class="error" id="{field}-note""#));
        assert_eq!(self.page.status, 400);
        self
    }

    /// The words of what the page shows only once: a key, codes or an app password.
    pub fn secrets(&self) -> Vec<String> {
        let html = self.page.text().replace("<li>", " ").replace("</li>", " ");
        let shown = html.split(r#"class="secret">"#).nth(1).unwrap_or_else(|| panic!("no secret: {html}"));
        shown.split('<').next().unwrap().split_whitespace().map(str::to_owned).collect()
    }

    /// Where the server has sent the browser, away from itself.
    #[track_caller]
    pub fn left_for(&self) -> Url {
        self.page.clone().expect(303).header("location").unwrap().parse().unwrap()
    }

    /// A parameter of the answer to the app.
    #[track_caller]
    pub fn answer(&self, name: &str) -> String {
        let url = self.left_for();
        url.query_pairs().find(|(key, _)| key == name).unwrap_or_else(|| panic!("{url} lacks {name}")).1.into()
    }
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let value = tag.split_once(&format!(" {name}=\""))?.1.split('"').next()?;
    Some(value.replace("&#34;", "\"").replace("&#38;", "&"))
}
