//! Definitions by name.

use std::collections::BTreeSet;

use super::schema::{Document, Schema, document_of};

/// The definitions of any number of documents, by the name that `$type` and references use.
#[derive(Default)]
pub struct Catalog(foldhash::HashMap<Box<str>, Schema>);

impl Catalog {
    /// Replaces any earlier version of the document.
    pub fn add(&mut self, document: Document) {
        self.0.retain(|name, _| document_of(name) != document.id.as_str());
        self.0.extend(document.definitions);
    }

    /// Takes only the definitions whose names are new.
    pub(super) fn supplement(&mut self, document: Document) {
        for (name, schema) in document.definitions {
            self.0.entry(name).or_insert(schema);
        }
    }

    pub(super) fn documents(&self) -> BTreeSet<&str> {
        self.0.keys().map(|name| document_of(name)).collect()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Schema> {
        self.0.get(name)
    }

    pub(super) fn record_types(&self) -> BTreeSet<&str> {
        self.0.iter().filter(|(_, schema)| matches!(schema, Schema::Record(_))).map(|(name, _)| &**name).collect()
    }
}

impl FromIterator<Document> for Catalog {
    fn from_iter<I: IntoIterator<Item = Document>>(documents: I) -> Self {
        let mut catalog = Self::default();
        documents.into_iter().for_each(|document| catalog.add(document));
        catalog
    }
}

/// Where one validation looks names up. The server's own definitions come first.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub own: &'a Catalog,
    pub extra: Option<&'a Catalog>,
}

impl<'a> Scope<'a> {
    pub fn get(self, name: &str) -> Option<&'a Schema> {
        self.own.get(name).or_else(|| self.extra?.get(name))
    }

    /// The names that have no definition, among `start` and all that it leads to.
    pub fn undefined(self, start: &'a str) -> BTreeSet<&'a str> {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(name) = pending.pop() {
            if seen.insert(name)
                && let Some(schema) = self.get(name)
            {
                schema.references(&mut pending);
            }
        }
        seen.retain(|name| self.get(name).is_none());
        seen
    }
}
