//! Finds every string in the server's source as the compiler would build it: with `concat!`, `include_str!` and the
//! server's own macros expanded.

use std::{
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

pub struct Text {
    /// The Rust file that holds it.
    pub file: PathBuf,
    pub text: String,
    pub origin: Origin,
}

#[derive(PartialEq)]
pub enum Origin {
    Literal,
    /// The first argument of `format!`.
    Template,
    SqlFile,
}

/// One rule of a macro whose arguments are a plain list. What other macros hold is read unexpanded.
struct Rule {
    file: PathBuf,
    name: String,
    parameters: Vec<String>,
    body: TokenStream,
}

#[derive(Default)]
pub struct Source {
    rules: Vec<Rule>,
    pub texts: Vec<Text>,
    /// The SQL files that some Rust file includes.
    pub included: Vec<PathBuf>,
}

pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|actual| actual == extension) {
            found.push(path.canonicalize().unwrap());
        }
    }
    found
}

impl Source {
    pub fn read(folder: &Path) -> Self {
        let mut source = Self::default();
        let mut without_rules = Vec::new();
        for file in files(folder, "rs") {
            let tokens = source.take_rules(&file, fs::read_to_string(&file).unwrap().parse().unwrap());
            without_rules.push((file, tokens));
        }
        for (file, tokens) in without_rules {
            let texts = source.expand(&file, tokens);
            source.texts.extend(texts);
        }
        source
    }

    /// Learns the macros that can be expanded, and returns the rest of the file.
    fn take_rules(&mut self, file: &Path, tokens: TokenStream) -> TokenStream {
        let mut rest = Vec::new();
        for token in tokens {
            rest.push(token);
            if let [.., TokenTree::Ident(keyword), _, TokenTree::Ident(name), TokenTree::Group(body)] = &rest[..]
                && keyword == "macro_rules"
                && let Some(rules) = rules(file, &name.to_string(), body.stream())
            {
                self.rules.extend(rules);
                rest.pop();
            }
        }
        rest.into_iter().collect()
    }

    fn expand(&mut self, file: &Path, tokens: TokenStream) -> Vec<Text> {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut texts = Vec::new();
        for end in 1..=tokens.len() {
            match &tokens[..end] {
                // An attribute, which is also what a doc comment becomes.
                [.., hash, TokenTree::Group(_)] if is(hash, '#') => {}
                [.., hash, bang, TokenTree::Group(_)] if is(hash, '#') && is(bang, '!') => {}
                // Its `select!` is not ours.
                [.., TokenTree::Ident(library), _, _, _, bang, TokenTree::Group(group)]
                    if library == "tokio" && is(bang, '!') =>
                {
                    texts.extend(self.expand(file, group.stream()));
                }
                [.., TokenTree::Ident(name), bang, TokenTree::Group(arguments)] if is(bang, '!') => {
                    texts.extend(self.call(file, &name.to_string(), arguments.stream()));
                }
                [.., TokenTree::Group(group)] => texts.extend(self.expand(file, group.stream())),
                [.., TokenTree::Literal(literal)] => {
                    if let syn::Lit::Str(text) = syn::Lit::new(literal.clone()) {
                        texts.push(Text { file: file.to_owned(), text: text.value(), origin: Origin::Literal });
                    }
                }
                _ => {}
            }
        }
        texts
    }

    fn call(&mut self, file: &Path, name: &str, arguments: TokenStream) -> Vec<Text> {
        let list = split(arguments.clone(), ',');
        let fitting = self.rules.iter().filter(|rule| rule.name == name && rule.parameters.len() == list.len());
        // Two files may each have a macro of this name.
        if let Some(rule) = fitting.max_by_key(|rule| rule.file == file) {
            let body = substitute(rule.body.clone(), &rule.parameters, &list);
            return self.expand(file, body);
        }
        let mut texts = self.expand(file, arguments);
        match (name, &mut texts[..]) {
            ("concat", parts) => {
                let text = parts.iter().map(|part| part.text.as_str()).collect();
                texts = vec![Text { file: file.to_owned(), text, origin: Origin::Literal }];
            }
            ("format", [template, ..]) => template.origin = Origin::Template,
            ("include_str", [path]) if path.text.ends_with(".sql") => {
                // The name of a migration's file is not known here, and migrations are run by every test.
                if let Ok(included) = file.with_file_name(&path.text).canonicalize() {
                    path.text = fs::read_to_string(&included).unwrap();
                    path.origin = Origin::SqlFile;
                    self.included.push(included);
                }
            }
            _ => {}
        }
        texts
    }
}

fn rules(file: &Path, name: &str, tokens: TokenStream) -> Option<Vec<Rule>> {
    let parameter = |tokens: &Vec<TokenTree>| match &tokens[..] {
        [dollar, TokenTree::Ident(name), _, _] if is(dollar, '$') => Some(name.to_string()),
        _ => None,
    };
    let rule = |tokens: &Vec<TokenTree>| {
        let [TokenTree::Group(matcher), _, _, TokenTree::Group(body)] = &tokens[..] else { return None };
        let parameters = split(matcher.stream(), ',').iter().map(parameter).collect::<Option<_>>()?;
        Some(Rule { file: file.to_owned(), name: name.to_owned(), parameters, body: body.stream() })
    };
    split(tokens, ';').iter().map(rule).collect()
}

fn substitute(body: TokenStream, parameters: &[String], arguments: &[Vec<TokenTree>]) -> TokenStream {
    let mut out: Vec<TokenTree> = Vec::new();
    for token in body {
        let parameter = parameters.iter().position(|name| matches!(&token, TokenTree::Ident(ident) if ident == name));
        if let Some(index) = parameter
            && out.pop_if(|last| is(last, '$')).is_some()
        {
            out.push(Group::new(Delimiter::None, arguments[index].iter().cloned().collect()).into());
        } else if let TokenTree::Group(group) = token {
            out.push(Group::new(group.delimiter(), substitute(group.stream(), parameters, arguments)).into());
        } else {
            out.push(token);
        }
    }
    out.into_iter().collect()
}

fn split(tokens: TokenStream, separator: char) -> Vec<Vec<TokenTree>> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.split(|token| is(token, separator)).filter(|part| !part.is_empty()).map(<[_]>::to_vec).collect()
}

fn is(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}
