//! Validation as clients and operators meet it.

use std::{fs, path::Path};

use crate::harness::{POST, Pds, Value, json, post, scratch};

const RECIPE: &str = "com.example.recipe";

fn record_lexicon(id: &str, properties: Value) -> String {
    let record = json!({ "type": "object", "required": ["title"], "properties": properties });
    format!(
        "{:#}",
        json!({ "lexicon": 1, "id": id, "defs": { "main": { "type": "record", "key": "any", "record": record } } })
    )
}

fn save(folder: &Path, name: &str, text: &str) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn the_validate_flag_has_three_modes_and_none_lifts_the_data_model() {
    let pds = Pds::start();
    let alice = pds.sign_up("alice.test");
    let (unknown, broken) = (json!({ "$type": RECIPE }), json!({ "$type": POST, "text": 7 }));

    assert_eq!(alice.create(post("fine")).ok()["validationStatus"], "valid");
    assert_eq!(alice.create(unknown.clone()).ok()["validationStatus"], "unknown");
    assert_eq!(alice.create(broken.clone()).with("validate", false).ok().get("validationStatus"), None);

    let head = alice.head();
    alice.create(unknown).with("validate", true).fails(400, "InvalidRequest").mentions("Unknown lexicon type");
    alice.create(broken).fails(400, "InvalidRequest").mentions("record.text must be a string");
    alice.put("first", post("keyed")).fails(400, "InvalidRequest").mentions("must be a TID");
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for (value, cause) in
        [("1.5", "floats"), ("9007199254740992", "integers must be between"), (&deep, "nested more than")]
    {
        let input =
            format!(r#"{{"repo":"{}","collection":"{RECIPE}","validate":false,"record":{{"v":{value}}}}}"#, alice.did);
        let request = alice.post("/xrpc/com.atproto.repo.createRecord").body("application/json", input);
        request.fails(400, "InvalidRequest").mentions(cause);
    }
    assert_eq!(alice.head(), head);
}

#[test]
fn the_operators_files_are_read_as_they_were_saved() {
    let folder = scratch();
    let recipe = record_lexicon(RECIPE, json!({ "basedOn": { "type": "ref", "ref": "com.atproto.repo.strongRef" } }));
    save(folder.path(), "com/example/Recipe.JSON", &format!("\u{feff}{}\r\n\r\n", recipe.replace('\n', "\r\n")));
    save(folder.path(), "post.json", &record_lexicon(POST, json!({})));
    save(folder.path(), "README.md", "Not a lexicon");
    save(folder.path(), ".backup/post.json", "{");
    let pds = Pds::builder().env("ATOLL_LEXICON_DIRECTORY", folder.path().display());
    let pds = pds.env("ATOLL_LEXICON_OVERRIDES", POST).start();
    let alice = pds.sign_up("alice.test");

    for collection in [RECIPE, POST] {
        assert_eq!(alice.create(json!({ "$type": collection, "title": "Soup" })).ok()["validationStatus"], "valid");
        alice.create(json!({ "$type": collection })).fails(400, "InvalidRequest").mentions("title");
    }
    let derived = json!({ "$type": RECIPE, "title": "Stew", "basedOn": { "uri": "at://alice.test" } });
    alice.create(derived).fails(400, "InvalidRequest").mentions("record.basedOn must have");
}

#[test]
fn a_faulty_folder_stops_start_up_and_every_fault_is_named() {
    let scratch = scratch();
    let folder = scratch.path().join("lexicons");
    let pds = Pds::builder().env("ATOLL_LEXICON_DIRECTORY", folder.display()).stopped();
    assert!(pds.refuses_to_start("ATOLL_LEXICON_DIRECTORY").contains("No such file"));

    save(
        &folder,
        "a.json",
        &record_lexicon(RECIPE, json!({ "by": { "type": "ref", "ref": "com.example.defs#cook" } })),
    );
    pds.refuses_to_start("com.example.recipe refers to com.example.defs#cook");

    save(&folder, "b.json", &record_lexicon(RECIPE, json!({})));
    save(&folder, "c.json", "{\n  \"lexicon\": 1,\n}");
    save(&folder, "d.json", &record_lexicon("com.example.other", json!({ "weight": { "type": "float" } })));
    let message = pds.refuses_to_start("b.json both define com.example.recipe");
    for fault in ["c.json: trailing comma at line 3", "d.json: definition `main`: unknown variant `float`"] {
        assert!(message.contains(fault), "{message}");
    }
}

#[test]
fn a_published_tree_loads_as_it_is_and_replaces_no_bundled_type() {
    let folder = scratch();
    let copy = |id: &str, defs: Value| json!({ "lexicon": 1, "id": id, "defs": defs }).to_string();
    let strict = json!({ "type": "object", "required": ["gone"], "properties": { "gone": { "type": "string" } } });
    let recipe = record_lexicon(RECIPE, json!({ "mark": { "type": "ref", "ref": "com.atproto.label.defs#newer" } }));
    for (name, text) in [
        ("manifest.json", json!({ "version": 1, "lexicons": [RECIPE] }).to_string()),
        ("index.json", json!([RECIPE]).to_string()),
        ("recipe.json", recipe),
        ("labels.json", copy("com.atproto.label.defs", json!({ "newer": { "type": "integer" } }))),
        ("images.json", copy("app.bsky.embed.images", json!({ "main": strict }))),
        ("vendor/images.json", copy("app.bsky.embed.images", json!({ "main": { "type": "float" } }))),
    ] {
        save(folder.path(), name, &text);
    }
    let mut pds = Pds::builder().env("ATOLL_LEXICON_DIRECTORY", folder.path().display()).start();
    let alice = pds.sign_up("alice.test");
    let mut pictured = post("look");
    pictured["embed"] = json!({ "$type": "app.bsky.embed.images", "images": [] });
    assert_eq!(alice.create(pictured).ok()["validationStatus"], "valid");
    let marked = json!({ "$type": RECIPE, "title": "Soup", "mark": "high" });
    alice.create(marked).fails(400, "InvalidRequest").mentions("record.mark");

    pds.stop();
    pds.set("ATOLL_LEXICON_OVERRIDES", POST).refuses_to_start("names app.bsky.feed.post, which no file defines");
}
