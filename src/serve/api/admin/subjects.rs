use codec::{AtUri, Cid, Did};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    base::{
        audit::Actor,
        error::{Error, Result},
    },
    serve::xrpc::{Call, Endpoint, Json, Params, auth::Moderator},
    service::moderation::{
        notice::{self, Notice},
        subject::{self, Standing},
    },
};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::query("com.atproto.admin.getSubjectStatus", Moderator, get),
        Endpoint::procedure("com.atproto.admin.updateSubjectStatus", Moderator, update),
        Endpoint::procedure("com.atproto.admin.sendEmail", Moderator, send_email),
    ]
}

#[derive(Deserialize)]
struct Get {
    did: Option<Did>,
    uri: Option<AtUri>,
    blob: Option<Cid>,
}

async fn get(call: &Call, _: Actor, Params(params): Params<Get>) -> Result<Json<Standing>> {
    let conn = call.app.db.conn().await?;
    let standing = match (params.blob, params.uri, params.did) {
        (Some(cid), _, Some(did)) => subject::of_blob(&conn, did, cid).await,
        (Some(_), _, None) => Err(Error::invalid("Must provide a did to request blob state")),
        (None, Some(uri), _) => subject::of_record(&conn, uri).await,
        (None, None, Some(did)) => subject::of_account(&conn, did).await,
        (None, None, None) => Err(Error::invalid("No provided subject")),
    };
    standing.map(Json)
}

async fn update(call: &Call, actor: Actor, Json(change): Json<Standing>) -> Result<Json<Standing>> {
    subject::update(call.app, &change, &actor).await?;
    Ok(Json(Standing { deactivated: None, ..change }))
}

async fn send_email(call: &Call, actor: Actor, Json(notice): Json<Notice>) -> Result<Json<Value>> {
    notice::send(call.app, &notice, &actor).await?;
    Ok(Json(json!({ "sent": true })))
}
