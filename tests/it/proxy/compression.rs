//! Which replies of a service are compressed on their way.

use super::{QUERY, gzip, with_appview};
use crate::{harness::*, server::compressed_replies::decoded};

#[test]
fn a_compressed_reply_is_untouched_and_a_plain_one_is_compressed() {
    let (_pds, appview, alice) = with_appview(Pds::builder());
    let text = json!({ "mutes": Vec::from_iter(0..60_000) }).to_string().into_bytes();
    let packed = gzip(&text);
    let sent = packed.clone();
    appview.answer(move |_| Reply::bytes(200, "application/json", sent.clone()).header("content-encoding", "gzip"));
    let reply = alice.query(QUERY, &[]).header("accept-encoding", "zstd, gzip").send().expect(200);
    assert_eq!((reply.header("content-encoding"), reply.header("vary")), (Some("gzip"), Some("Accept-Encoding")));
    assert!(reply.body == packed);

    let in_chunks = |text: &[u8]| {
        let start = Reply::status(200).header("content-type", "application/json");
        text.chunks(5000).fold(start, |reply, chunk| reply.chunk(Default::default(), chunk))
    };
    let sent = text.clone();
    appview.answer(move |_| in_chunks(&sent));
    assert!(["zstd", "gzip"].iter().all(|coding| decoded(alice.query(QUERY, &[]), coding) == text));

    // A part must not pass for the whole.
    appview.answer(move |_| in_chunks(&text).then_break());
    let broken = alice.query(QUERY, &[]).header("accept-encoding", "gzip").try_send();
    assert!(broken.as_ref().map_or(true, |reply| reply.status == 502), "{broken:?}");
}
