//! The rows that the SQL functions of the write path take, in arrays.

use std::error::Error as StdError;

use bytes::{BufMut, BytesMut};
use tokio_postgres::types::{IsNull, Kind, ToSql, Type, to_sql_checked};

/// Declares structs that are sent as the composite types of the migration, field for field.
macro_rules! composites {
    ($(struct $name:ident { $($field:ident: $type:ty),+ $(,)? })+) => {$(
        #[derive(Clone, Debug, Default)]
        pub struct $name<'a> { $(pub $field: $type),+ }

        impl ToSql for $name<'_> {
            fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn StdError + Send + Sync>> {
                let mut fields = open(kind, [$(stringify!($field)),+].len(), out)?;
                $(put_field(fields.next().ok_or("too few fields")?, &self.$field, out)?;)+
                Ok(IsNull::No)
            }

            fn accepts(kind: &Type) -> bool {
                matches!(kind.kind(), Kind::Composite(_))
            }

            to_sql_checked!();
        }
    )+};
}

fn open<'a>(
    kind: &'a Type,
    count: usize,
    out: &mut BytesMut,
) -> Result<impl Iterator<Item = &'a Type> + use<'a>, &'static str> {
    let Kind::Composite(fields) = kind.kind() else { return Err("not a composite type") };
    out.put_i32(count as i32);
    Ok(fields.iter().map(|field| field.type_()))
}

fn put_field(kind: &Type, value: &impl ToSql, out: &mut BytesMut) -> Result<(), Box<dyn StdError + Send + Sync>> {
    out.put_u32(kind.oid());
    out.put_i32(-1);
    let start = out.len();
    if matches!(value.to_sql(kind, out)?, IsNull::No) {
        let length = i32::try_from(out.len() - start)?;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
    Ok(())
}

composites! {
    struct HeadWrite {
        repo: i64, old_head: &'a [u8], signing_key: &'a [u8], sessions: Vec<i64>,
        head: &'a [u8], rev: i64, root: &'a [u8], root_layer: i16, commit: Option<&'a [u8]>,
        records: i64, blocks: i64, bytes: i64, charged: bool,
    }
    struct CommitWrite { repo: i64, rev: i64, block: &'a [u8], written: String, event: &'a [u8] }
    struct NodeWrite { repo: i64, rev: i64, layer: i16, left_key: &'a str, block: &'a [u8] }
    struct RecordWrite {
        repo: i64, rev: i64, path: &'a str, cid: &'a [u8], cid_key: i64, block: &'a [u8], subject: Option<Vec<u8>>,
    }
    struct BlobCitation { repo: i64, rev: i64, path: &'a str, cid: &'a str, mime_type: &'a str, size: Option<i64> }
    struct CollectionWrite { repo: i64, collection: &'a str, present: bool }
}
