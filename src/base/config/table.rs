//! The `settings!` macro: one row gives a setting its field, variable, defaults, range and documentation.

use std::{collections::HashMap, ops::RangeInclusive};

use super::{Mode, Setting, Unit};

/// One row of the settings table.
pub struct Row {
    pub name: &'static str,
    pub doc: &'static [&'static str],
    pub default: Option<&'static str>,
    /// Replaces `default` under `atoll dev`.
    pub dev: Option<&'static str>,
    pub range: Option<RangeInclusive<u64>>,
    pub required: fn() -> bool,
}

pub struct Section {
    pub title: &'static str,
    pub rows: &'static [Row],
}

/// Parses settings, and collects every problem so that the operator sees them all at once.
pub struct Reader<'a> {
    pub mode: Mode,
    pub(super) variables: &'a HashMap<String, String>,
    pub(super) problems: Vec<String>,
}

impl Reader<'_> {
    /// Records a problem. The text follows the name, and never repeats the value, which may be a secret.
    pub fn refuse(&mut self, name: &str, problem: impl std::fmt::Display) {
        self.problems.push(format!("{name} {problem}"));
    }

    pub(super) fn read<T: Setting>(&mut self, row: &Row) -> Option<T> {
        let default = row.dev.filter(|_| self.mode == Mode::Dev).or(row.default);
        let text = self.variables.get(row.name).map(|text| text.trim()).or(default).unwrap_or_default();
        let parsed = match Unit::of(row.name).or(row.range.as_ref().map(|_| Unit::Things)) {
            _ if text.is_empty() => T::unset().ok_or_else(|| "needs a value".to_owned()),
            Some(unit) => unit.count(text, row.range.as_ref()).and_then(|count| T::parse(&count.to_string())),
            None => T::parse(text),
        };
        parsed.map_err(|problem| self.refuse(row.name, problem)).ok()
    }
}

/// Declares a group of settings. The group's doc comment is its heading in the manual.
///
/// A name that ends in `_BYTES`, `_SECONDS` or `_DAYS` takes units, in its default too.
/// `check` names a `fn(&Group, &mut Reader)` for rules that span several settings.
macro_rules! settings {
    (
        #[doc = $title:literal]
        pub struct $group:ident {$(
            $(#[doc = $doc:literal])+
            $field:ident: $type:ty = $name:literal $(, default $default:literal)? $(, dev $dev:literal)? $(, in $range:expr)?;
        )*}
        $(check $check:expr;)?
    ) => {
        #[doc = $title]
        pub struct $group {$(
            $(#[doc = $doc])+
            pub $field: $type,
        )*}

        impl $group {
            pub(super) const SECTION: $crate::base::config::Section = $crate::base::config::Section {
                title: $title,
                rows: &[$($crate::base::config::Row {
                    name: $name,
                    doc: &[$($doc),+],
                    default: settings!(@option $($default)?),
                    dev: settings!(@option $($dev)?),
                    range: settings!(@option $($range)?),
                    required: || <$type as $crate::base::config::Setting>::unset().is_none(),
                }),*],
            };

            pub(super) fn read(_reader: &mut $crate::base::config::Reader) -> Option<Self> {
                let mut _rows = Self::SECTION.rows.iter();
                $(let $field = _reader.read::<$type>(_rows.next()?);)*
                let group = Some(Self { $($field: $field?),* });
                $(group.iter().for_each(|group| $check(group, _reader));)?
                group
            }
        }
    };
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
}
